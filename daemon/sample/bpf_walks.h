/* Takes runtimes' walks out of a BPF object before it is opened. */
#pragma once

#include <stdint.h>

#include "ember/runtime_table.h"

extern const char *const walk_names[RUNTIME_COUNT];

/*
 * Changes `object`, an ELF file that was built into the daemon, so that nothing calls the walks of
 * `runtimes`. libbpf then leaves them out. Even code that never runs costs the verifier time.
 */
void bpf_leave_out_walks(void *object, uint32_t runtimes);
