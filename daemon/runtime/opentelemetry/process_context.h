/* What an OpenTelemetry SDK publishes in its process's memory for readers outside. These block. */
#pragma once

#include "base/buffer.h"
#include "runtime/memory.h"

struct process_context {
	char *service; /* NULL if it names none. */
	struct buffer keys; /* The keys of its threads' attributes, each NUL-ended. */
	bool has_thread_contexts;
};

uint64_t process_context_address(uint32_t pid); /* 0 if the process has published none. */
/* False, and nothing to free, if it is broken or is being written. */
bool process_context_read(const struct process_memory *memory, uint64_t address,
                          struct process_context *ret);
