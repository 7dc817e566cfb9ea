/* The two kinds of file in which runtimes announce their code. Both are untrusted. */
#pragma once

#include "base/cursor.h"

struct jit_record {
	uint64_t start, size; /* `size` is 0 if the record announces no code. */
	const char *name; /* Not NUL-ended. */
	size_t name_length;
	uint64_t moved_from; /* If not 0, the code moved from this address and keeps its name. */
	int64_t time; /* CLOCK_MONOTONIC; 0 if unknown. */
};

struct jit_format {
	/*
	 * Reads the record that opens `bytes`, which lie at `offset` in the file. Returns its
	 * length, which may be more than `bytes` holds; or 0 if more is needed to tell.
	 */
	size_t (*parse)(struct cursor bytes, uint64_t offset, struct jit_record *ret);
	bool is_text; /* Reading can begin after any newline. */
};

extern const struct jit_format perf_map_format, jitdump_format;
