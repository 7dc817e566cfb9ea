/*
 * Unwind rules for a JVM's generated code. A blob states its frame's size, which holds at a
 * safepoint. Anywhere else the code is followed to a place at which the stack is known.
 */
#pragma once

#include "model/unwind_rule.h"
#include "runtime/hotspot/blob.h"

struct frame_rule {
	struct unwind_rule rule; /* UNWIND_UNMAPPED if no call precedes the return address. */
	uint32_t scope; /* In an nmethod; 0 for the method itself. */
	bool is_return_barrier; /* Its callers are a virtual thread's frames, kept in the heap. */
};

/* `resume` is the next instruction to run: the sampled one, or a return address. */
struct frame_rule frame_rule_find(struct vm_memory *vm, const struct hotspot_layout *layout,
                                  const struct blob *blob, const char *name, uint64_t resume,
                                  bool is_interrupted);

/* The return address and FP are as a call left them, `depth` bytes above the stack pointer. */
struct unwind_rule frame_rule_unsaved(int32_t depth);
/* Unwinds by FP. The kernel's callchain cannot continue from here: compiled code keeps no FP. */
struct unwind_rule frame_rule_record(void);
void frame_rule_move(struct unwind_rule *rule, unsigned slot, uint8_t from_register);
