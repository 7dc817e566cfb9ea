/* A running Go program, as its readers need it. All of this blocks. */
#pragma once

#include "base/clock.h"
#include "binary/binary.h"
#include "binary/go/go_runtime.h"
#include "model/raw_sample.h"
#include "runtime/go/page_cache.h"

/* Limited, since the collector answers no request while it reads a Go process. */
#define LONGEST_GO_READING (5 * SECOND)

struct go_process {
	struct binary *binary;
	uint64_t bias;
	struct go_runtime layout;
	struct page_cache *memory; /* Borrowed: see go_process_use(). */
	uint32_t pid;
};

/* -ENOEXEC if it is not a 64-bit Go program; -ESRCH if it maps no program, as in mid-exec. */
int go_process_open(uint32_t pid, struct go_process *ret);
void go_process_deinit(struct go_process *process);
#define AUTO_GO_PROCESS __attribute__((cleanup(go_process_deinit)))
/* Empties the cache, and reads the process through it from now on. */
void go_process_use(struct go_process *process, struct page_cache *memory);

/*
 * A stripped program does not name its variables. So this tries each address that a function of the
 * runtime refers to, and gives the first that passes the test; or 0.
 */
uint64_t go_process_variable(struct go_process *process, const char *function,
                             bool (*test)(struct go_process *process, uint64_t address));

/* Makes a sample, of no particular thread, from an unwound stack. It borrows `frames`. */
struct raw_sample go_process_sample(const struct go_process *process, int stream,
                                    const uint64_t *frames, size_t depth);
