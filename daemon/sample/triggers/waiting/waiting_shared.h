/* Definitions that the BPF programs for waiting time and the collector share. */
#pragma once

#include "sample/bpf/shared.h"

/* The value that glibc, Rust and Go all leave in a mutex that has waiters. */
#define CONTENDED_MUTEX 2

/* Which waits a capture counts. */
struct wait_parameters {
	__u64 max_block; /* 0 for no limit. */
	__u32 unwanted_states; /* Bits, by enum thread_state. */
	__u8 wakers; /* Add the stack that ended each wait. */
	__u8 snapshot; /* Take only one sample of each thread. No option sets this. */
	__u8 holders; /* Charge each wait to the stack that held the lock. */
};
_Static_assert(sizeof(struct wait_parameters) <= sizeof(struct trigger_parameters), "it must fit");

#define WAIT_PARAMETERS(parameters) ((struct wait_parameters *)(parameters).bytes)

SHARED_FUNCTION bool needs_wakers(const struct wait_parameters *parameters)
{
	return parameters->wakers | parameters->holders;
}

/* The parts of a thread's time, each sampled separately. A wait is the first three, in order. */
enum time_part {
	PART_BLOCKED,
	PART_THROTTLED,
	PART_RUNNABLE,
	PART_RUNNING,
	PART_COUNT
};

enum waited_file {
	FILE_NONE,
	FILE_STORED,
	FILE_CONNECTED,
	FILE_OTHER, /* A listening socket, a pipe, a terminal, an eventfd and the like. */
};

/* A sample's `detail`. Its `count` is the length of the wait so far, or 0 if that is unknown. */
struct wait_detail {
	union {
		__u64 wake;
		__u64 thread_pointer; /* If it `is_swept`. */
	};
	union {
		__u32 arguments[3];
		__u32 neighbour; /* For PART_RUNNABLE: the process that had the CPU, or 0. */
	};
	union {
		__u32 arrivals; /* If it `is_swept`: how often it has been given a CPU. */
		__u32 ended_ago; /* Otherwise, in microseconds. */
	};
	__s16 call; /* The system call that the thread is in; negative for none. */
	__u8 part; /* enum time_part */
	__u8 file; /* enum waited_file: what the first argument names, or the one file polled. */
	/* See stalls/wait_class.h. If it `is_for_holder`, the upper part of the first argument. */
	__u32 signature : 24;
	__u32 is_in_io : 1, is_uninterruptible : 1;
	__u32 is_waker : 1;
	__u32 is_for_holder : 1;
	__u32 is_first : 1; /* A new task has run no user code, and may have no stack to unwind. */
	__u32 is_swept : 1; /* A sweep read it while it waited. */
	__u32 is_unsampled : 1; /* Time that was measured, but of which no stack was taken. */
};

/* Set before each pass over the threads. */
struct sweep_order {
	__u32 stream;
	bool only_selects;
};
