/* Another process's memory. Nothing that is read from it is trusted. */
#pragma once

#include "base/cursor.h"

struct process_memory {
	/* Copies of its memory, tried first: each is a struct excerpt and then its bytes. */
	struct cursor excerpts;
	uint32_t id; /* A process or thread to read the rest from, which may block; or 0. */
	/* Or a file to read instead, with offsets as addresses. Past its end are zeros. */
	const int *file;
};

/* All of it or nothing. */
bool memory_read(const struct process_memory *memory, uint64_t address, void *ret, size_t size);
