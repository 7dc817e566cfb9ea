/*
 * Generated code has no unwind tables. A trace follows it from an address to a place where the
 * frame's shape is known, such as a return, and sums what it does to the stack on the way.
 */
#pragma once

#include "runtime/hotspot/blob.h"
#include "runtime/hotspot/instruction.h"

#define NOWHERE INT64_MIN
#define TRACED_REGISTERS 32

enum trace_end {
	END_RAN_OUT,
	END_UNKNOWN, /* Nothing suggests that the stack pointer is out of its usual place. */
	END_LOST,
	END_EXIT, /* A return or a tail call. */
	END_COMPUTED_JUMP,
	END_SETS_FP,
};

/* What a trace's stack offsets count from, as it was when the trace began. */
enum trace_base {
	BASE_SP,
	BASE_FP,
	BASE_REGISTER, /* The copy of SP in the register `base_at`. */
	BASE_SLOT, /* The copy of SP or FP at SP + `base_at`. */
};

/* Set the first group of fields, and leave the rest zero. */
struct trace {
	struct vm_memory *vm;
	const struct hotspot_layout *layout;
	const struct blob *blob;
	uint64_t at, start;
	bool leaves_loops; /* By the last forward branch, where they would never end. */

	uint64_t loop_end; /* The end of a loop around `start` that has no pc_entry. */
	struct pc_entry ahead, chosen;
	enum trace_base base;
	int64_t base_at;
	int64_t sp, saved_at, restored_from, fp;
	bool sets_sender, restores_from_sender;

	int64_t highest_sp;
	int64_t fp_slot; /* Where FP was before the trace, if the code restores it from there. */
	uint32_t has_copy; /* A bit for each register in `copies`. */
	int64_t copies[TRACED_REGISTERS]; /* Of SP. */
	struct {
		uint8_t from;
		int64_t to;
	} last_push;
	struct {
		uint64_t at;
		int64_t sp;
	} untaken; /* The last forward branch. */
};

/* Takes no conditional branch: the JVM's compilers put the likely path first. */
enum trace_end trace_follow(struct trace *trace);
