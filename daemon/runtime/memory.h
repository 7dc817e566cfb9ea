/* Another process's memory. Nothing that is read from it is trusted. */
#pragma once

#include "base/cursor.h"

struct process_memory {
	struct cursor
		excerpts; /* Of struct excerpt, each before its bytes. They are tried first. */
	uint32_t id; /* A process or thread to read the rest from, which may block; or 0. */
	const int *file; /* Or a descriptor, whose offsets stand for addresses. Zeros follow its
	                    end. */
};

/* All of it or nothing. */
bool memory_read(const struct process_memory *memory, uint64_t address, void *ret, size_t size);
