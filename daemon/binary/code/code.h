/*
 * Unwind rules inferred from machine code, where no table covers it. One file for each architecture
 * provides these, for files whose code can be read. A caller's `at` is the last byte of its call.
 */
#pragma once

#include "binary/cfi/cfi.h"
#include "binary/elf/elf_file.h"
#include "model/jump_operand.h"
#include "model/unwind_rule.h"

bool code_is_native(const struct elf_file *file);

static inline bool code_can_be_read(const struct elf_file *file)
{
	return code_is_native(file) ||
	       (UNWINDS_32_BIT && file->header.e_machine == EM_386 && elf_file_is_32_bit(file));
}

/* Whether a call could end at this byte. */
bool code_ends_call(const struct elf_file *file, struct elf_addr at);
/* A sigreturn trampoline, or the byte before it. Gives the distance from SP to the signal frame. */
bool code_is_signal_return(const struct elf_file *file, struct elf_addr at, int32_t *ret_offset);
/* The byte before the code that a fiber of makecontext or Boost.Context returns to. */
bool code_precedes_context_start(const struct elf_file *file, struct elf_addr at);
/* The end of the first call of a thread, in musl's clone. */
bool code_starts_thread(const struct elf_file *file, struct elf_addr at);
/* Whether `at` is in the prologue of the function at `entry`, before it has set FP. */
bool code_precedes_frame_pointer(const struct elf_file *file, struct elf_addr entry,
                                 struct elf_addr at);

/* Whether `at` comes before the last exit from the function that starts at `entry`. */
bool code_function_covers(const struct elf_file *file, struct elf_addr entry, struct elf_addr at);

enum code_flow {
	FLOW_ONWARD,
	FLOW_PADDING, /* Only the x86 decoder tells it from FLOW_ONWARD. */
	FLOW_CALL,
	FLOW_BRANCH,
	/* With the values below, execution never reaches the next instruction. */
	FLOW_JUMP,
	FLOW_JUMP_THROUGH_SLOT, /* A tail call by way of the GOT. */
	FLOW_RETURN,
	FLOW_COMPUTED_JUMP,
	FLOW_UNKNOWN, /* A trap; or, without a `next`, no instruction at all. */
};

struct code_step {
	enum code_flow flow;
	struct elf_addr next, target; /* The target of a call, a branch or a jump, or its slot. */
	struct elf_addr data; /* A fixed address that an operand names, or 0. */
	struct jump_operand operand; /* Of a jump through a slot or to a computed address. */
};

/* Where the instruction that begins at `at` leads. */
struct code_step code_step_at(const struct elf_file *file, struct elf_addr at);

/* Whether what follows the call that ends at `at` releases a frame and returns. */
bool code_resumes_after_call(const struct elf_file *file, struct elf_addr at);

/* Works out a rule by following the code from `at` to a return. */
bool code_infer_rule(const struct elf_file *file, struct elf_addr at, struct unwind_rule *ret);

/*
 * Some of glibc's 32-bit string functions have CFI that omits their pushes, or gives them the wrong
 * sign. True for a rule that may be one of those, and so has to be checked against the code.
 */
static inline bool code_doubts_rule(const struct unwind_rule *rule)
{
	return rule->flags == RULE_32_BIT && rule->cfa_register == REGISTER_SP &&
	       rule->cfa_offset <= 4 && rule->saved & 1 << SLOT_RETURN;
}

/* Adds what the code tells to a rule from the file's tables. False if that rule is wrong. */
bool code_amend_rule(const struct elf_file *file, struct cfi *cfi, struct elf_addr at,
                     struct unwind_rule *rule);

/* The GOT slot that the stub around `at` jumps through, in a table that begins at `table`. */
bool code_stub_slot(const struct elf_file *file, struct elf_addr table, struct elf_addr at,
                    struct elf_addr *ret);
