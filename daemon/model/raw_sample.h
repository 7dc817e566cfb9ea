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
	double count; /* If this and `weight` are 0: one sample, weighing each stream's period. */
	enum sample_context context;

	/* Only triggers set these. */
	bool is_traced; /* The innermost kernel frames are tracing code, and are left out. */
	bool is_pending; /* Taken after its stream's end, for what happened before that. */
	enum thread_state state;
	char leaf[LEAF_NAME_SIZE]; /* If not empty, a synthetic leaf frame. */
	struct resource resource;
	/* If `exact.calls` is not 0, this is not a sample but the exact totals for `leaf`. */
	struct exact_counts exact;
	/* If not 0, the sample counts only if this allocation is still live at the end. */
	uint64_t allocation_id;
	uint64_t allocated_type; /* If not 0, a type that the runtime names, as the leaf frame. */
	bool is_in_runtime_heap;
	/*
	 * Already unwound: no stack bytes, only a callchain of one address a frame, which may be
	 * cut.
	 */
	bool is_unwound;
	enum gap_reason cut;
	/* Its only frame is the executable. It is dropped unless it is in a unit or a container. */
	bool names_program;
	/*
	 * For a timer's sample: the time of the thread's first sample since it last blocked. 0 if
	 * this is that sample, or if runs are not tracked.
	 */
	int64_t running_since;
	uint64_t detail[4]; /* The trigger's own. */
	struct {
		bool is_blocked; /* Its state is a first guess, which its frames may correct. */
		bool is_futex;
		/*
		 * A waker's sample makes no row. Its stack is added to the wait with the same
		 * `wake`.
		 */
		bool is_waker;
		bool is_for_holder; /* Its row has its waker's stack, in place of its own. */
		bool has_ended;
		uint64_t wake; /* 0 if there is no waker. */
		int64_t length; /* So far; 0 if it is unknown. */
		int64_t ended_ago; /* The sample comes later, when the thread next gets a CPU. */
		uint32_t signature; /* If not 0, BPF is told the state found for this call path. */
		uint32_t neighbour; /* If not 0, the process that had the CPU meanwhile. */
	} wait;
	/* For a sleeping thread that a sweep sampled: enough to read more of it before it wakes. */
	struct {
		uint64_t thread_pointer; /* 0 for any other sample. */
		uint32_t arrivals;
	} asleep;

	/* The `perf` sampler leaves these fields zero, and its `context` is only a first guess. */
	bool is_described;
	uint64_t identity; /* Changes whenever one of the thread's labels may have. */
	uint64_t cgroup_token; /* Equal for processes in the same cgroups; 0 if unknown. */
	char comm[TASK_NAME_SIZE], thread[TASK_NAME_SIZE];
	/* Set by the resolver: the dictionary id of the thread's untruncated name, or 0. */
	uint32_t whole_thread;
	/* If not 0, `kernel` holds so many bytes for cgroup_from_names(), and no stack. */
	uint32_t cgroup_names_size;

	const uint64_t *kernel; /* Leaf first. */
	size_t kernel_depth;
	struct user_state user;

	uint32_t program; /* Tells executables apart; 0 if unknown. */
	const uint8_t *snapshot; /* See sample/bpf/snapshot_shared.h. */
	size_t snapshot_size;
	const uint8_t *labels; /* See struct label_copy. */
	size_t labels_size;
	bool has_unread_labels; /* If its program has any. */
};
