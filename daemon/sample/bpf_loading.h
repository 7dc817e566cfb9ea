/* Loads a BPF object with the code of each runtime that the verifier accepts. */
#pragma once

#include <bpf/libbpf.h>

/* Of one that is built into the daemon. NULL, with errno, if that fails. */
struct bpf_object *bpf_open_object(const char *start, const char *end);
/* Opens the object afresh, and loads it with bpf_load_object. 0 or -errno. */
typedef int bpf_load_attempt(void *context, uint32_t runtimes);

/* The last attempt is the one that counts. `runtimes` has a bit for each, and loses the refused. */
int bpf_load_with_runtimes(bpf_load_attempt *attempt, void *context, uint32_t *runtimes);
int bpf_load_object(struct bpf_object *object, uint32_t runtimes);
