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

/*
 * A special `position`: the tokens before this one run in the native frame that holds the stack
 * address `address`. If that is 0, they run in the next frame of the interpreter's loop.
 */
#define TOKEN_ANCHOR (-0x7fffffff)
/* A special `position`: `address` is extra data for naming the previous token. */
#define TOKEN_EVIDENCE (-0x7ffffffe)
#define MOST_NOTED_READS 16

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
	__u16 size; /* Of this header, the tokens and the excerpts. */
	__u16 count;
	__u16 layout;
	__u8 runtime;
	__u8 ending;
	__u64 bias; /* Of the interpreter's file, or UNKNOWN_BIAS. */
};

/* The start of an object, to be read by a layout's offsets. */
struct object_copy {
	__u64 words[32];
};

enum {
	TEXT_OWNER, /* A class or a package. */
	TEXT_NAME,
	TEXT_FILE,
	TEXT_COUNT
};

/* Where the names of a function lie, and all that was read to find them. */
struct located_function {
	__u64 fingerprint;
	struct excerpt texts[TEXT_COUNT];
	__u64 read_count;
	struct excerpt reads[MOST_NOTED_READS];
};

/* A snapshot that is being taken. */
struct walk_state {
	bool is_busy; /* A trigger can be preempted by another on the same CPU. */
	bool is_short_of_room;
	__u16 anchored; /* The count of tokens after the last anchor. */
	__u32 described;
	__u32 labels_size;
	__u64 process, thread_pointer;
	__u64 age; /* Of the process, for a walk that leaves names to the collector. */
	__u64 hint; /* Defined by the runtime, and cached between walks in a process. */
	struct interpreter_layout layout;
	__u64 word, evidence;
	struct object_copy copy;
	struct located_function located;
	__u64 own[64]; /* The walk's variables, kept here as the BPF stack is nearly used up. */
	struct snapshot_head head;
	/*
	 * The verifier cannot prove that an excerpt ends inside the area, so there is room for one
	 * more.
	 */
	__u8 body[SNAPSHOT_AREA + sizeof(struct excerpt) + LONGEST_EXCERPT];
};

SHARED_FUNCTION void *snapshot_body_at(struct walk_state *walk, __u64 offset)
{
	__asm__ volatile("" : "+r"(offset));
	return walk->body + (offset & (SNAPSHOT_AREA - 8));
}

/* The most that a snapshot may take, at the end of a record's `capacity` for the stack. */
SHARED_FUNCTION __u64 snapshot_area(__u64 capacity)
{
	return capacity / 2 < SNAPSHOT_AREA ? capacity / 2 : SNAPSHOT_AREA;
}

/* NULL for the number 0, and for a layout that a newer one has evicted. */
SHARED_FUNCTION struct interpreter_layout *layout_numbered(struct control *control, __u16 number)
{
	struct interpreter_layout *layout = &control->layouts[number % LAYOUT_SLOTS];

	return number && layout->number == number ? layout : (void *)0;
}

/* The number of the layout that the collector has set for this executable, or 0. */
SHARED_FUNCTION __u16 layout_number_for(struct control *control, __u32 program)
{
	const __u64 *both = notes_on(control, program)->runtimes;
	__u64 known = both[0];

	if (known >> 32 != program)
		known = both[1];
	return known >> 32 == program ? known : 0;
}

SHARED_FUNCTION void set_layout_number(struct control *control, __u32 program, __u16 number)
{
	__u64 *both = notes_on(control, program)->runtimes;
	bool is_older = both[1] >> 32 == program;

	if (!is_older && both[0] >> 32 != program)
		both[1] = both[0];
	both[is_older] = (__u64)program << 32 | number;
}

SHARED_FUNCTION void begin_snapshot(struct walk_state *walk)
{
	walk->head = (struct snapshot_head){sizeof(walk->head),  0,
	                                    walk->layout.number, walk->layout.runtime,
	                                    SNAPSHOT_BROKEN,     UNKNOWN_BIAS};
	walk->hint = walk->anchored = 0;
}
