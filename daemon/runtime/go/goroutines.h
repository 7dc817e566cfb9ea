/* Reads the goroutines of a process that goes on running. All of this blocks. */
#pragma once

#include "runtime/go/go_process.h"

struct goroutine_reader;

struct goroutine {
	uint64_t count; /* How many goroutines have the same state, frames and labels. */
	const char *state; /* Its status, or its wait reason in Go's own words. */
	const uint64_t *frames; /* Leaf first. */
	size_t depth;
	enum gap_reason cut;
	struct cursor labels; /* A struct label_copy, or empty. */
};

/* Borrows the process. */
struct goroutine_reader *goroutine_reader_create(struct go_process *process);
void goroutine_reader_destroy(struct goroutine_reader *reader); /* NULL is fine. */

/* -ENOENT if the goroutine list is not found, as before Go has started. -ETIME at the deadline. */
int goroutines_read(struct goroutine_reader *reader, int64_t deadline,
                    void (*take)(void *context, const struct goroutine *goroutine), void *context);
