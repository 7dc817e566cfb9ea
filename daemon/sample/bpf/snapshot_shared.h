/*
 * A snapshot is what a sample carries of an interpreter's frames, which will have changed by the
 * time the collector sees it. This compiles for BPF and for the collector.
 */
#pragma once

#include "ember/runtime_table.h"
#include "sample/bpf/shared.h"

#define MAX_TOKENS 1000
#define SNAPSHOT_AREA (16 * 1024)
#define LONGEST_EXCERPT 4096

/* In place of a position: the frames so far run in the native frame that holds `address`. */
#define TOKEN_ANCHOR (-0x7fffffff)

/* One frame of an interpreter, before it has a name. */
struct frame_token {
	__u64 address; /* Of the runtime's object for the function. */
	__u32 fingerprint; /* Tells that object from a later one at the same address. */
	__s32 position; /* In the function. */
};

enum {
	SNAPSHOT_WHOLE,
	SNAPSHOT_BROKEN,
	SNAPSHOT_TOO_DEEP,
	SNAPSHOT_REFUSED /* The verifier did not accept the runtime's code, so there is no token. */
};

/* A copy of some of the process's memory, so that names outlive it. Padded to 8 bytes. */
struct excerpt {
	__u64 address, size;
};

/* Tokens follow, leaf first, and then excerpts for the functions that have not been sent before. */
struct snapshot_head {
	__u16 size; /* Of all that, with this. */
	__u16 count;
	__u16 version;
	__u8 runtime;
	__u8 ending;
};

/* A snapshot that is being taken. */
struct walk_state {
	bool is_busy; /* A trigger can be preempted by another on the same CPU. */
	bool is_short_of_room;
	__u32 described;
	__u64 process, thread_pointer;
	__u64 age; /* Of the process, for a walk that leaves names to the collector. */
	__u64 own[64]; /* The runtime's variables: its callers have nearly used up the BPF stack. */
	struct snapshot_head head;
	/* The verifier cannot see that an excerpt ends in time, so there is room for one more. */
	__u8 body[SNAPSHOT_AREA + sizeof(struct excerpt) + LONGEST_EXCERPT];
};

SHARED_FUNCTION void *snapshot_body_at(struct walk_state *walk, __u64 offset)
{
	__asm__ volatile("" : "+r"(offset));
	return walk->body + (offset & (SNAPSHOT_AREA - 8));
}

/* It lies at the end of a record's room for the stack, and may take this much of that. */
SHARED_FUNCTION __u64 snapshot_area(__u64 capacity)
{
	return capacity / 2 < SNAPSHOT_AREA ? capacity / 2 : SNAPSHOT_AREA;
}

/* The runtime and the version that the collector has found an executable to run, or zeros. */
SHARED_FUNCTION struct snapshot_head snapshot_head_for(struct control *control, __u32 program)
{
	__u64 known = notes_on(control, program)->runtime;

	if (known >> 32 != program)
		known = 0;
	return (struct snapshot_head){sizeof(struct snapshot_head), 0, known, known >> 16,
	                              SNAPSHOT_BROKEN};
}
