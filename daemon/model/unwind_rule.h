/*
 * How to step from one frame to its caller: a plain value, small enough to cache by the thousand.
 * The CFA (canonical frame address) is the caller's stack pointer at the call.
 */
#pragma once

#include <assert.h>
#include <stdint.h>

#include "model/user_state.h"

enum unwind_rule_kind {
	UNWIND_NO_RULES, /* A file's code that no unwind data covers. */
	UNWIND_UNREADABLE, /* A file that could not be opened or parsed. */
	UNWIND_JIT, /* Generated code: only a frame pointer can unwind it. */
	UNWIND_UNMAPPED, /* Not code at all. */
	UNWIND_ROOT, /* The thread began here. */
	UNWIND_STEP,
	UNWIND_SIGNAL, /* The return from a handler: the kernel's frame is at SP + cfa_offset. */
	UNWIND_UNSUPPORTED, /* There is a rule, but struct unwind_rule cannot express it. */
	UNWIND_GONE, /* Generated code that was freed before it could be read. */
};

enum unwind_rule_flag {
	RULE_CFA_LOADED = 1 << 0, /* CFA = *(register + offset) + addend */
	RULE_CFA_INDEXED = 1 << 1, /* The address also adds 8 * the register `cfa_index`. */
	RULE_32_BIT = 1 << 2,
	RULE_FRAME_RECORD = 1 << 3, /* FP points at the caller's FP and the return address. */
	RULE_INTERRUPTS = 1 << 4, /* The caller made no call: it resumes at the return address. */
	RULE_OTHER_STACK = 1 << 5, /* The caller's frame may lie on another stack. */
	/* The base of a runtime's stack: the stack is complete even if no caller is found. */
	RULE_STACK_BASE = 1 << 6,
	/* Inferred from machine code, so the return address that it gives must be checked. */
	RULE_INFERRED = 1 << 7,
	/* No call ends at this byte, so the next one is not a return address. */
	RULE_NOT_A_CALL = 1 << 8,
	RULE_RETURNED_INTO = 1 << 9, /* Nothing called it: a return leads to its first byte. */
	RULE_CALL_UNCHECKED =
		1 << 10, /* The code was not read, so RULE_NOT_A_CALL may be lacking. */
	RULE_LINK_PUSHED = 1 << 11, /* The caller's link register takes 16 bytes at the CFA. */
	RULE_FIBER_BASE = 1 << 12, /* The next byte is the return address planted on a new fiber. */
};

/* The registers that a step restores. The others are left unchanged, and may be stale. */
enum {
	SLOT_RETURN,
	SLOT_FP,
	SLOT_SP, /* The CFA, unless the rule says otherwise. */
	SLOT_COUNT = 8
};

static inline unsigned unwind_slot_register(unsigned slot, bool is_32_bit)
{
	static const uint8_t registers[2][SLOT_COUNT] = {
#if defined(__x86_64__)
		{REGISTER_IP, REGISTER_FP, REGISTER_SP, 3, 12, 13, 14, 15},
		{REGISTER_IP, REGISTER_FP, REGISTER_SP, 3, 4, 5, 14, 15},
#else
		{REGISTER_LR, REGISTER_FP, REGISTER_SP, 19, 20, 21, 22, 23},
#endif
	};

	return registers[is_32_bit][slot];
}

#define SLOT_UNIT 4

/* Each mask has a bit for each slot. A slot in none of them keeps its value. */
struct unwind_rule {
	uint8_t kind;
	uint8_t cfa_register;
	uint16_t flags;
	int32_t cfa_offset;
	int16_t cfa_addend;
	uint8_t cfa_index;
	uint8_t saved; /* In memory, at CFA + place * SLOT_UNIT. */
	uint8_t from_fp; /* Saved slots whose place counts from FP, not from the CFA. */
	uint8_t from_base; /* Or from `cfa_register`, if the frame is too large for `places`. */
	uint8_t moved; /* In the register whose number is the place. */
	uint8_t lost;
	int16_t places[SLOT_COUNT];
};

static_assert(sizeof(struct unwind_rule) == 32, "two to a cache line, and no padding");

static inline bool unwind_place_holds(int64_t offset)
{
	return offset % SLOT_UNIT == 0 && offset / SLOT_UNIT == (int16_t)(offset / SLOT_UNIT);
}

/*
 * Set the rule's CFA first. An offset too large for `places` is stored from `cfa_register` instead:
 * arm64 saves registers at the end of the frame that is far from the CFA.
 */
static inline void unwind_rule_save(struct unwind_rule *rule, unsigned slot, int64_t offset)
{
	rule->from_base &= ~(1 << slot);
	if (!unwind_place_holds(offset) && !(rule->from_fp & 1 << slot) &&
	    !(rule->flags & (RULE_CFA_LOADED | RULE_CFA_INDEXED))) {
		rule->from_base |= 1 << slot;
		offset = (int64_t)((uint64_t)offset + rule->cfa_offset);
	}
	if (!unwind_place_holds(offset)) {
		rule->lost |= 1 << slot;
		return;
	}
	rule->saved |= 1 << slot;
	rule->places[slot] = offset / SLOT_UNIT;
}

/* The offset that unwind_rule_save() was given for the slot. */
static inline int64_t unwind_rule_place(const struct unwind_rule *rule, unsigned slot)
{
	return (int64_t)rule->places[slot] * SLOT_UNIT -
	       (rule->from_base & 1 << slot ? rule->cfa_offset : 0);
}

static inline int unwind_rule_word_size(const struct unwind_rule *rule)
{
	return rule->flags & RULE_32_BIT ? 4 : 8;
}

/* Whether the caller's FP is saved with the return address right above it. */
static inline bool unwind_rule_saves_record(const struct unwind_rule *rule)
{
	unsigned both = 1 << SLOT_FP | 1 << SLOT_RETURN;

	return !rule->from_fp && (rule->saved & both) == both &&
	       unwind_rule_place(rule, SLOT_RETURN) - unwind_rule_place(rule, SLOT_FP) ==
	               unwind_rule_word_size(rule);
}

/*
 * A frame that takes `size` bytes of stack below what the call itself pushed, and saves no
 * register. On arm64 a frame that has a size opens with FP and the link register.
 */
static inline struct unwind_rule unwind_rule_fixed_frame(int32_t size)
{
	struct unwind_rule rule = {.kind = UNWIND_STEP, .cfa_register = REGISTER_SP};

#if defined(__x86_64__)
	rule.cfa_offset = size + 8;
	unwind_rule_save(&rule, SLOT_RETURN, -8);
#else
	rule.cfa_offset = size;
	if (size > 0) {
		unwind_rule_save(&rule, SLOT_FP, -size);
		unwind_rule_save(&rule, SLOT_RETURN, 8 - size);
	} else {
		rule.moved = 1 << SLOT_RETURN;
		rule.places[SLOT_RETURN] = REGISTER_LR;
	}
#endif
	return rule;
}

/* The same in 32-bit x86 code. */
static inline struct unwind_rule unwind_rule_fixed_frame_i386(int32_t size)
{
	struct unwind_rule rule = {UNWIND_STEP, REGISTER_SP, RULE_32_BIT, size + 4};

	unwind_rule_save(&rule, SLOT_RETURN, -4);
	return rule;
}

/* A frame that keeps a frame pointer. It may have saved other registers anywhere. */
static inline struct unwind_rule unwind_rule_frame_record(bool is_i386)
{
	int64_t word = is_i386 ? 4 : 8;
	struct unwind_rule rule = {
		.kind = UNWIND_STEP,
		.flags = RULE_FRAME_RECORD | (is_i386 ? RULE_32_BIT : 0),
		.cfa_register = REGISTER_FP,
		.cfa_offset = (int32_t)(2 * word),
		.lost = (uint8_t)(0xff << (SLOT_SP + 1)),
	};

	unwind_rule_save(&rule, SLOT_FP, -2 * word);
	unwind_rule_save(&rule, SLOT_RETURN, -word);
	return rule;
}

static inline struct unwind_rule unwind_rule_frame_pointer(void)
{
	return unwind_rule_frame_record(false);
}
