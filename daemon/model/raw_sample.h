/*
 * A raw sample is a thread's registers, stack bytes and ids at one moment, before unwinding. Every
 * sampler and trigger yields this one form. The pointers last until the next record is read.
 */
#pragma once

#include "model/exact_counts.h"
#include "model/gap_reason.h"
#include "model/resource.h"
#include "model/thread_state.h"
#include "model/user_state.h"

#define TASK_NAME_SIZE 16
#define LEAF_NAME_SIZE 48

enum sample_context {
	CONTEXT_USER, /* The only one with a user state. */
	CONTEXT_KERNEL_THREAD,
	CONTEXT_IDLE, /* Interrupt work on an idle CPU. */
	CONTEXT_EXEC,
	CONTEXT_EXIT,
	CONTEXT_OUTSIDE, /* A task that this pid namespace cannot see. */
};

struct raw_sample {
	int64_t time; /* CLOCK_MONOTONIC */
	uint32_t pid, tid, cpu;
	uint32_t streams; /* A bit for each stream that takes this sample. */
	uint64_t weight;
	double count; /* With neither this nor a weight: one sample, of each stream's period. */
	enum sample_context context;

	/* Only triggers set these. */
	bool is_traced; /* Its kernel stack ends in the tracing machinery, which is left out. */
	bool is_pending; /* Taken after its stream's end, for what happened before that. */
	enum thread_state state;
	char leaf[LEAF_NAME_SIZE]; /* If it is not empty, a last frame. */
	struct resource resource;
	struct exact_counts exact; /* With calls, this is no sample: they are `leaf`'s total. */
	uint64_t allocation_id; /* If not 0, it counts only if this allocation is still live at the
	                           end. */
	uint64_t allocated_type; /* If not 0, the runtime's reader names it as the last frame. */
	bool is_in_runtime_heap;
	/* It has no stack bytes: its callchain has an address within each frame, and may be cut. */
	bool is_unwound;
	enum gap_reason cut;
	bool names_program; /* Its one frame is the executable. Only a unit's or container's counts.
	                     */
	int64_t running_since; /* Of a timer's sample: the first since its thread last blocked, or
	                          0. */
	uint64_t detail[4]; /* The trigger's own. */
	struct {
		bool is_blocked; /* Its state is a first guess, which its frames may correct. */
		bool is_futex;
		bool is_waker; /* It makes no row, but ends the stack of the wait with its `wake`.
		                */
		bool is_for_holder; /* Its row has its waker's stack, in place of its own. */
		bool has_ended;
		uint64_t wake; /* 0 if there is no waker. */
		int64_t length; /* So far; 0 if it is unknown. */
		int64_t ended_ago; /* A thread is sampled only once it has a CPU again. */
		uint32_t signature; /* If not 0, BPF is to be told its state. */
		uint32_t neighbour; /* If not 0, the process that had the CPU meanwhile. */
	} wait;
	/* Of a thread that was read from outside: enough to read more of it while it sleeps on. */
	struct {
		uint64_t thread_pointer; /* 0 for any other sample. */
		uint32_t arrivals;
	} asleep;

	/* The `perf` sampler cannot see these: it leaves them zero, and `context` a first guess. */
	bool is_described;
	uint64_t identity; /* Changes whenever one of the thread's labels may have. */
	uint64_t cgroup_token; /* Equal for processes in the same cgroups; 0 if unknown. */
	char comm[TASK_NAME_SIZE], thread[TASK_NAME_SIZE];
	uint32_t whole_thread; /* The resolver's own: a longer name in its dictionary, or 0. */

	const uint64_t *kernel; /* Leaf first. */
	size_t kernel_depth;
	struct user_state user;

	uint32_t program; /* Tells executables apart; 0 if unknown. */
	const uint8_t *snapshot; /* See sample/bpf/snapshot_shared.h. */
	size_t snapshot_size;
	const uint8_t *labels; /* See struct label_copy. */
	size_t labels_size;
};
