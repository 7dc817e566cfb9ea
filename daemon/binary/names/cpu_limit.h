/* Ends a computation that a library cannot bound by itself, once it has had its CPU time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct limited_call {
	void (*run)(void *context);
	/*
	 * Runs in a signal handler on the same thread, each time that the limit has passed again.
	 * It makes `run` end, or jumps back into it.
	 */
	void (*interrupt)(void *context);
	void *context;
};

/* False if it was interrupted, or could not be run. */
bool run_with_cpu_limit(const struct limited_call *call, int64_t nanoseconds);
