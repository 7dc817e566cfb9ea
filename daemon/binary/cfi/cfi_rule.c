/* Turns one row of DWARF call frame information into the unwinder's compact rule. */
#include <dwarf.h>

#include "base/memory.h"
#include "binary/cfi/cfi_row.h"

#define LONGEST_EXPRESSION 256

enum {
	BASE_NONE = -1,
	BASE_CFA = -2,
	BASE_UNKNOWN = -3
};

/*
 * Expressions are evaluated once, symbolically. All that toolchains and hand-written assembly use
 * comes to base + 8 * index + offset, perhaps loaded from memory and then added to.
 */
struct term {
	int base, index;
	bool loaded;
	uint64_t offset, addend;
};

struct evaluation {
	const struct cfi_entry *entry;
	struct elf_addr at;
	bool is_32_bit;
	struct term stack[8];
	size_t depth;
};

static struct term constant(uint64_t value)
{
	return (struct term){.base = BASE_NONE, .index = BASE_NONE, .offset = value};
}

static bool is_constant(const struct term *term)
{
	return term->base == BASE_NONE && term->index == BASE_NONE && !term->loaded;
}

/* i386 numbers its registers differently. */
static const uint8_t places_of_i386[] = {0, 2, 1, 3, REGISTER_SP, REGISTER_FP, 4, 5, REGISTER_IP};

static int register_place(uint64_t number, bool is_32_bit)
{
	if (is_32_bit)
		return number < ARRAY_LENGTH(places_of_i386) ? places_of_i386[number]
		                                             : BASE_UNKNOWN;
	return number < REGISTER_COUNT ? (int)number : BASE_UNKNOWN;
}

static int register_number(unsigned place, bool is_32_bit)
{
	for (unsigned i = 0; is_32_bit && i < ARRAY_LENGTH(places_of_i386); i++)
		if (places_of_i386[i] == place)
			return i;
	return place;
}

static bool push(struct evaluation *evaluation, struct term term)
{
	if (evaluation->depth == ARRAY_LENGTH(evaluation->stack) || term.base == BASE_UNKNOWN)
		return false;
	evaluation->stack[evaluation->depth++] = term;
	return true;
}

/*
 * The instruction pointer becomes a constant: PLT rules test only its low bits, which are the same
 * wherever the file is loaded.
 */
static bool push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
	struct term term = constant(offset);

	term.base = register_place(number, evaluation->is_32_bit);
	return push(evaluation,
	            term.base == REGISTER_IP ? constant(evaluation->at.v + offset) : term);
}

static bool add(struct term *left, const struct term *right)
{
	if (is_constant(right)) {
		*(left->loaded ? &left->addend : &left->offset) += right->offset;
		return true;
	}
	if (left->loaded || right->loaded || right->base != BASE_NONE || left->index != BASE_NONE)
		return false;
	left->index = right->index;
	left->offset += right->offset;
	return true;
}

static bool combine(uint8_t operation, struct term *left, const struct term *right)
{
	if (operation == DW_OP_plus)
		return add(left, right);
	if (!is_constant(right))
		return false;
	if (operation == DW_OP_minus) {
		struct term negated = constant(-right->offset);
		return add(left, &negated);
	}
	if (operation == DW_OP_mul && right->offset == 8 && left->base >= 0 &&
	    left->index == BASE_NONE && !left->loaded) {
		*left = (struct term){BASE_NONE, left->base, .offset = left->offset * 8};
		return true;
	}
	if (!is_constant(left))
		return false;
	if (operation == DW_OP_and)
		left->offset &= right->offset;
	else if (operation == DW_OP_ge)
		left->offset = (int64_t)left->offset >= (int64_t)right->offset;
	else if (operation == DW_OP_shl && right->offset < 64)
		left->offset <<= right->offset;
	else
		return false;
	return true;
}

static uint64_t read_constant(uint8_t operation, struct cursor *in)
{
	switch (operation) {
	case DW_OP_const1u:
		return cursor_u8(in);
	case DW_OP_const1s:
		return (int8_t)cursor_u8(in);
	case DW_OP_const2u:
		return cursor_u16(in);
	case DW_OP_const2s:
		return (int16_t)cursor_u16(in);
	case DW_OP_const4u:
		return cursor_u32(in);
	case DW_OP_const4s:
		return (int32_t)cursor_u32(in);
	case DW_OP_constu:
		return cursor_varint(in);
	case DW_OP_consts:
		return cfi_read_signed(in);
	default:
		return cursor_u64(in);
	}
}

static bool apply(struct evaluation *evaluation, struct cursor *in)
{
	uint8_t operation = cursor_u8(in);

	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
		return push(evaluation, constant(operation - DW_OP_lit0));
	if (operation >= DW_OP_const1u && operation <= DW_OP_consts)
		return push(evaluation, constant(read_constant(operation, in)));
	if ((operation >= DW_OP_breg0 && operation <= DW_OP_breg31) || operation == DW_OP_bregx) {
		uint64_t number = operation == DW_OP_bregx ? cursor_varint(in)
		                                           : (uint64_t)(operation - DW_OP_breg0);
		return push_register(evaluation, number, cfi_read_signed(in));
	}
	if (evaluation->depth == 0)
		return false;

	struct term *top = &evaluation->stack[evaluation->depth - 1];
	if (operation == DW_OP_plus_uconst) {
		struct term amount = constant(cursor_varint(in));
		return add(top, &amount);
	}
	if (operation == DW_OP_deref && !top->loaded) {
		top->loaded = true;
		return true;
	}
	return --evaluation->depth > 0 && combine(operation, top - 1, top);
}

/* The expression for a register begins with the CFA on the stack. */
static bool evaluate(struct evaluation *evaluation, int64_t offset, bool is_for_register,
                     struct term *ret)
{
	struct cursor in = cfi_row_expression(evaluation->entry, offset);

	evaluation->stack[0] = (struct term){BASE_CFA, BASE_NONE};
	evaluation->depth = is_for_register;
	if (in.left > LONGEST_EXPRESSION)
		return false;
	while (in.left)
		if (!apply(evaluation, &in))
			return false;
	if (in.overrun || evaluation->depth == 0)
		return false;
	*ret = evaluation->stack[evaluation->depth - 1];
	return true;
}

static bool translate_cfa(struct evaluation *evaluation, const struct cfi_state *state,
                          struct unwind_rule *rule)
{
	struct term cfa = constant(state->cfa_offset);

	if (!state->cfa_expression)
		cfa.base = register_place(state->cfa_register, evaluation->is_32_bit);
	else if (!evaluate(evaluation, state->cfa_expression, false, &cfa))
		return false;
	if (cfa.base < 0 || cfa.base == REGISTER_IP || (int64_t)cfa.offset != (int32_t)cfa.offset ||
	    (int64_t)cfa.addend != (int16_t)cfa.addend)
		return false;
	rule->cfa_register = cfa.base;
	rule->cfa_offset = (int32_t)cfa.offset;
	rule->cfa_addend = (int16_t)cfa.addend;
	if (cfa.loaded)
		rule->flags |= RULE_CFA_LOADED;
	if (cfa.index != BASE_NONE) {
		rule->flags |= RULE_CFA_INDEXED;
		rule->cfa_index = cfa.index;
	}
	return true;
}

static void move_slot(struct unwind_rule *rule, unsigned slot, int place)
{
	if (place < 0 || place == REGISTER_IP) {
		rule->lost |= 1 << slot;
		return;
	}
	rule->moved |= 1 << slot;
	rule->places[slot] = place;
}

static void translate_slot(struct evaluation *evaluation, const struct cfi_state *state,
                           uint64_t number, unsigned slot, struct unwind_rule *rule)
{
	if (number >= CFI_COLUMNS) {
		rule->lost |= 1 << slot;
		return;
	}

	struct cfi_place column = state->columns[number];
	struct term place;
	if (column.kind == CFI_UNDEFINED) {
		if (slot == SLOT_RETURN)
			rule->kind = UNWIND_ROOT;
	} else if (column.kind == CFI_SAME_VALUE) {
		if (slot == SLOT_RETURN)
			move_slot(rule, slot, register_place(number, evaluation->is_32_bit));
	} else if (column.kind == CFI_IN_REGISTER) {
		move_slot(rule, slot, register_place(column.value, evaluation->is_32_bit));
	} else if (column.kind == CFI_AT_OFFSET) {
		unwind_rule_save(rule, slot, column.value);
	} else if (column.kind == CFI_AT_EXPRESSION &&
	           evaluate(evaluation, column.value, true, &place) && !place.loaded &&
	           place.index == BASE_NONE &&
	           (place.base == BASE_CFA || place.base == REGISTER_FP)) {
		if (place.base == REGISTER_FP)
			rule->from_fp |= 1 << slot;
		unwind_rule_save(rule, slot, (int64_t)place.offset);
	} else if (slot != SLOT_SP || column.kind != CFI_IS_OFFSET || column.value != 0) {
		rule->lost |= 1 << slot;
	}
}

static bool has_frame_record(const struct unwind_rule *rule)
{
	return !(rule->flags & ~RULE_32_BIT) && rule->cfa_register == REGISTER_FP &&
	       unwind_rule_saves_record(rule) &&
	       unwind_rule_place(rule, SLOT_FP) == -(int64_t)rule->cfa_offset;
}

struct unwind_rule cfi_rule(const struct cfi_entry *entry, const struct cfi_row *row,
                            struct elf_addr at)
{
	bool is_32_bit = entry->section->is_32_bit;
	struct evaluation evaluation = {entry, at, is_32_bit};
	struct unwind_rule rule = {.kind = UNWIND_STEP, .flags = is_32_bit ? RULE_32_BIT : 0};
	bool has_cfa = translate_cfa(&evaluation, &row->state, &rule);

	translate_slot(&evaluation, &row->state, entry->return_column, SLOT_RETURN, &rule);
	if (rule.kind == UNWIND_ROOT)
		return (struct unwind_rule){.kind = UNWIND_ROOT};
	if (!has_cfa)
		return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
	for (unsigned slot = SLOT_FP; slot < SLOT_COUNT; slot++)
		translate_slot(&evaluation, &row->state,
		               register_number(unwind_slot_register(slot, is_32_bit), is_32_bit),
		               slot, &rule);
	if (has_frame_record(&rule))
		rule.flags |= RULE_FRAME_RECORD;
	if (entry->is_signal_frame)
		rule.flags |= RULE_INTERRUPTS;
	/* longjmp and setcontext restore SP: their rules describe the frame that they jump to. */
	if ((rule.saved | rule.moved) & 1 << SLOT_SP)
		rule.flags |= RULE_OTHER_STACK;
	return rule;
}
