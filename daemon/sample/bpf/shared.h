/* Definitions that the BPF programs and the collector share. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "ember/profile_types.h"
#include "ember/streams.h"
#include "model/interpreter.h"
#include "model/label_source.h"

#define SHARED_STREAMS FIRST_RECORDER_STREAM /* Streams with selectors and periods. */
#define NANOSECONDS 1000000000ULL
#define CALLCHAIN_LIMIT 127
#define ATTACHMENT_LIMIT (CALLCHAIN_LIMIT * sizeof(__u64)) /* See emit_sample_with(). */
#define STACK_COPY_LIMIT (128 * 1024)
/* Of a larger stack, this much is taken from the stack pointer on, and the rest from its base. */
#define STACK_COPY_NEAR (64 * 1024)
#define MOST_RINGS 64
#define FILTER_SLOTS 4096
#define SEEN_SLOTS 1024
#define PROGRAM_SLOTS 4096
#define NAME_SLOTS 4096
#define LAYOUT_SLOTS 32
#define PROCESS_SLOTS 256
#define SIGNATURE_SLOTS 4096

/* The start of the kernel's struct pt_regs, which is the same in every release. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
enum {
	SAVED_SP = 31,
	SAVED_IP = 32,
	SAVED_MODE = 33,
	SAVED_REGISTERS = 34
};
#else
enum {
	SAVED_IP = 16,
	SAVED_MODE = 17,
	SAVED_SP = 19,
	SAVED_REGISTERS = 21
};
#endif

/* As enum sample_context, whose header needs the C library. */
enum {
	RECORD_USER,
	RECORD_KERNEL_THREAD,
	RECORD_IDLE,
	RECORD_EXEC,
	RECORD_EXIT,
	RECORD_OUTSIDE
};

struct task_facts {
	__u32 pid, tid;
	__u64 identity, cgroup_token;
	__u64 comm[2], thread[2];
	bool is_in_user_mode; /* Only a timer's or a uprobe's sample can be in user mode. */
};

/* What a trigger says of a sample: see struct raw_sample. */
struct measure {
	__u64 weight, count;
	__u64 detail[4];
	__u32 streams;
	__u8 type; /* enum profile_type, which picks the `amend`. 0 for a timer's sample. */
	__u8 state;
	bool is_pending;
	bool is_urgent; /* Wake the collector: the process is about to exit. */
};

struct sample_record {
	__u64 time;
	struct measure measure;
	__u64 identity;
	__u64 cgroup_token;
	__u64 stack_start;
	__u64 stack_gap; /* What the address jumps by, at `stack_gap_offset` in the copy. */
	__u32 stack_size, stack_gap_offset;
	__u32 pid, tid, cpu;
	__u32 program;
	__u8 context;
	__u8 kernel_depth, user_depth;
	bool has_snapshot; /* The end of `stack` holds a struct snapshot_head. */
	char comm[16], thread[16];
	__u16 labels_size; /* The size of the struct label_copy that ends the snapshot. */
	__u8 has_unread_labels;
	__u64 registers[SAVED_REGISTERS];
	__u64 kernel[CALLCHAIN_LIMIT];
	__u64 user[CALLCHAIN_LIMIT];
	__u8 stack[];
};

/*
 * A filter over pids, tids or CPUs, with a bit for each stream. Ids share slots, so it has false
 * positives, and the server checks again. It needs no lock and no system call.
 */
struct id_filter {
	__u32 unfiltered;
	__u32 slots[FILTER_SLOTS];
};

/*
 * Cached facts about the executables that hash to one slot. Each field holds the program_token() of
 * the executable that it is true of. They are adjacent so that a tick has one cache miss for all.
 */
struct program_notes {
	/*
	 * The token in the upper 32 bits, and the layout's number in the low 16; the newer first.
	 * With room for only one, two busy interpreters would keep evicting each other.
	 */
	__u64 runtimes[2];
	__u32 generates_code;
	__u32 leaves_copy; /* Its callers may lie outside the copy of its stack. */
	bool may_have_labels; /* For the whole slot: one of its executables has a label source. */
} __attribute__((aligned(16)));

/* A pid of 0 stands for every process of the executable. */
struct label_source_key {
	__u32 program, pid;
};

/* Caches what a walk had to search for in an interpreter's process. */
struct process_notes {
	__u64 check; /* Hashes the process and the fields, as two CPUs may write at once. */
	__u64 bias, hint;
};

/* Memory that both sides map. */
struct control {
	__u32 pid_namespace; /* Its inode number. */
	__u32 cpu_captures; /* The streams that share the capture timer. */
	__u32 ring_count;
	__u32 watches_busy_threads; /* Kept next to the fields above: every tick reads them all. */
	__u64 ring_pressure; /* Counts the samples whose stacks did not fit in the ring. */
	__u64 periods[SHARED_STREAMS];
	__u64 salts[SHARED_STREAMS]; /* New for each capture, so that cached rejections expire. */
	__u64 lost[STREAM_COUNT], lost_weights[STREAM_COUNT];
	__u32 event_rates[SHARED_STREAMS]; /* Samples a second on each CPU, for event triggers. */
	__u32 of_type[PROFILE_TYPE_COUNT]; /* The streams that are armed. */
	__u64 generation; /* Goes up whenever a stream is armed. */
	__u64 generations[SHARED_STREAMS]; /* `generation` as each stream was armed. */
	__u64 starts[SHARED_STREAMS], ends[SHARED_STREAMS];
	struct trigger_parameters parameters[SHARED_STREAMS];
	__u32 tree_streams;
	__u32 tree_roots[SHARED_STREAMS];
	__u64 forked_trees; /* The streams whose process tree has forked. */
	struct id_filter pids, tids, cpus;
	__u64 rejected[FILTER_SLOTS]; /* Salted identities that a stream has rejected. */
	__u64 seen[SEEN_SLOTS]; /* Executables for which the collector was woken lately. */
	__u64 padding[2];
	struct program_notes programs[PROGRAM_SLOTS];
	__u32 names_sent[NAME_SLOTS]; /* Interpreted functions whose names have been sent. */
	struct interpreter_layout layouts[LAYOUT_SLOTS]; /* The newest, at number % LAYOUT_SLOTS. */
	struct process_notes processes[PROCESS_SLOTS];
	__s64 calls_left[STREAM_COUNT]; /* See alarm.h for these two. */
	__u32 wants_review[STREAM_COUNT];
	__u64 suspects; /* See triggers/stalls/busy_threads.h. */
	__u32 signatures[SIGNATURE_SLOTS]; /* See triggers/stalls/wait_class.h. */
	__u32 reclassified; /* How often a signature has moved to a higher class. */
};

_Static_assert(__builtin_offsetof(struct control, programs) % sizeof(struct program_notes) == 0,
               "adjust the padding, or a program's notes span two cache lines");

/* For each CPU: each stream's state in streams_due(). */
struct credits {
	struct credit {
		__u64 salt; /* Of the capture that the time belongs to. */
		__s64 time; /* Selected time, less a period for each sample. */
		__u64 samples;
	} of[SHARED_STREAMS];
};

#define SHARED_FUNCTION static inline __attribute__((always_inline, unused))

SHARED_FUNCTION struct program_notes *notes_on(struct control *control, __u32 program)
{
	return &control->programs[program % PROGRAM_SLOTS];
}

/* One program serves both timers, and tells them apart by the last bit of the period. */
SHARED_FUNCTION __u64 timer_period(__u64 period, bool for_captures)
{
	return (period & ~1ULL) | for_captures;
}

SHARED_FUNCTION bool is_capture_period(__u64 period)
{
	return period & 1;
}

SHARED_FUNCTION __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

SHARED_FUNCTION __u64 lesser(__u64 left, __u64 right)
{
	return left < right ? left : right;
}

SHARED_FUNCTION __u64 greater(__u64 left, __u64 right)
{
	return left > right ? left : right;
}

SHARED_FUNCTION __u64 excess(__u64 over, __u64 under)
{
	return over > under ? over - under : 0;
}

/*
 * 1 if `left` < `right`, both below 2^63. Branchless: a branch in a loop multiplies the verifier's
 * work.
 */
SHARED_FUNCTION __u64 is_below(__u64 left, __u64 right)
{
	__u64 difference = left - right;

	__asm__ volatile("" : "+r"(difference));
	return difference >> 63;
}

enum id_kind {
	ID_PID,
	ID_TID
};

SHARED_FUNCTION __u64 id_key(enum id_kind kind, __u32 id)
{
	return (__u64)kind << 32 | id;
}

SHARED_FUNCTION __u32 filter_passes(const struct id_filter *filter, __u32 id)
{
	return filter->unfiltered | filter->slots[id % FILTER_SLOTS];
}

SHARED_FUNCTION __u32 streams_selecting(const struct control *control, __u32 pid, __u32 tid,
                                        __u32 cpu)
{
	return filter_passes(&control->pids, pid) & filter_passes(&control->tids, tid) &
	       filter_passes(&control->cpus, cpu);
}

SHARED_FUNCTION __u64 rejection_key(const struct control *control, int stream, __u64 identity)
{
	return (identity ^ control->salts[stream]) >> 1;
}

SHARED_FUNCTION __u32 streams_rejecting(const struct control *control, __u64 identity)
{
	__u32 streams = 0;

	for (int stream = 1; stream < SHARED_STREAMS; stream++) {
		__u64 key = rejection_key(control, stream, identity);
		streams |= is_below(control->rejected[key % FILTER_SLOTS] ^ key, 1) << stream;
	}
	return streams;
}

/*
 * Downsamples one tick of the shared timer, and gives those of `streams` that take it. A stream
 * takes one tick in each of its own periods, at a random point: taking every Nth tick could stay in
 * step with a periodic load.
 */
SHARED_FUNCTION __u32 streams_due(const struct control *control, struct credits *credits,
                                  __u32 streams, __u64 tick)
{
	__u32 due = 0;

	for (int stream = 1; stream < SHARED_STREAMS; stream++) {
		struct credit *credit = &credits->of[stream];
		__u64 is_selected = streams >> stream & 1;
		__u64 salt = control->salts[stream] << 1 >> 1;
		__u64 period = control->periods[stream];
		__u64 time = credit->time * is_below(credit->salt ^ salt, 1) + tick * is_selected;
		__u64 point = (mix(mix(salt, credit->samples), 0) >> 48) * period >> 16;
		__u64 is_due = is_below(point, time) & is_selected;
		*credit = (struct credit){salt, time - period * is_due, credit->samples + is_due};
		due |= is_due << stream;
	}
	return due;
}
