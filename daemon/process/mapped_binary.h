/* Opens what a running process has mapped, for readers that keep no table of files. These block. */
#pragma once

#include "binary/binary.h"
#include "model/process_event.h"

/* A descriptor or -errno; -ETIMEDOUT if its file system does not answer. */
int mapping_open(uint32_t tid, const struct process_event *mapping);
/* NULL if it is no ELF file. The bias is what the process adds to the file's addresses. */
struct binary *mapping_open_binary(uint32_t tid, const struct process_event *mapping,
                                   uint64_t *ret_bias);
