#include "binary/cfi_rule.h"

#include <dwarf.h>

#include "base/memory.h"

enum {
	BASE_NONE = -1,
	BASE_CFA = -2,
	BASE_UNKNOWN = -3
};

/*
 * Expressions are evaluated once, on symbols. All that toolchains and hand-written assembly use
 * comes to base + 8 * index + offset, perhaps loaded from memory and then added to.
 */
struct term {
	int base, index;
	bool loaded;
	uint64_t offset, addend;
};

struct evaluation {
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

/* PLT rules test the low bits of the instruction pointer, which loading does not change. */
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

static bool apply(struct evaluation *evaluation, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push(evaluation, constant(op->atom - DW_OP_lit0));
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return push(evaluation, constant(op->number));
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(evaluation, op->atom - DW_OP_breg0, op->number);
	if (op->atom == DW_OP_bregx)
		return push_register(evaluation, op->number, op->number2);
	if (op->atom == DW_OP_call_frame_cfa)
		return push(evaluation, (struct term){BASE_CFA, BASE_NONE});
	if (evaluation->depth == 0)
		return false;

	struct term *top = &evaluation->stack[evaluation->depth - 1];
	if (op->atom == DW_OP_plus_uconst) {
		struct term amount = constant(op->number);
		return add(top, &amount);
	}
	if (op->atom == DW_OP_deref && !top->loaded) {
		top->loaded = true;
		return true;
	}
	return --evaluation->depth > 0 && combine(op->atom, top - 1, top);
}

static bool evaluate(struct evaluation *evaluation, const Dwarf_Op *ops, size_t count,
                     struct term *ret)
{
	evaluation->depth = 0;
	for (size_t i = 0; i < count; i++)
		if (!apply(evaluation, &ops[i]))
			return false;
	if (evaluation->depth == 0)
		return false;
	*ret = evaluation->stack[evaluation->depth - 1];
	return true;
}

static bool translate_cfa(struct evaluation *evaluation, Dwarf_Frame *row, struct unwind_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;
	struct term cfa;

	if (dwarf_frame_cfa(row, &ops, &count) != 0 || !evaluate(evaluation, ops, count, &cfa) ||
	    cfa.base < 0 || (int64_t)cfa.offset != (int32_t)cfa.offset ||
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

static void translate_slot(struct evaluation *evaluation, Dwarf_Frame *row, int number,
                           unsigned slot, struct unwind_rule *rule)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	struct term place;

	if (dwarf_frame_register(row, number, room, &ops, &count) != 0) {
		rule->lost |= 1 << slot;
		return;
	}
	if (count == 0) {
		/*
		 * "Undefined" is also what libdw says of some preserved registers that a function
		 * leaves alone, so it means something only for the return address.
		 */
		if (slot == SLOT_RETURN && ops)
			rule->kind = UNWIND_ROOT;
		else if (slot == SLOT_RETURN)
			move_slot(rule, slot, register_place(number, evaluation->is_32_bit));
	} else if (count == 1 && ops[0].atom == DW_OP_regx) {
		move_slot(rule, slot, register_place(ops[0].number, evaluation->is_32_bit));
	} else if (slot == SLOT_SP && count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
	           ops[1].atom == DW_OP_stack_value) {
		return;
	} else if (evaluate(evaluation, ops, count, &place) && !place.loaded &&
	           place.index == BASE_NONE &&
	           (place.base == BASE_CFA || place.base == REGISTER_FP)) {
		if (place.base == REGISTER_FP)
			rule->from_fp |= 1 << slot;
		unwind_rule_save(rule, slot, (int64_t)place.offset);
	} else {
		rule->lost |= 1 << slot;
	}
}

static bool has_frame_record(const struct unwind_rule *rule)
{
	return !rule->flags && rule->cfa_register == REGISTER_FP &&
	       unwind_rule_saves_record(rule) &&
	       unwind_rule_place(rule, SLOT_FP) == -(int64_t)rule->cfa_offset;
}

struct unwind_rule cfi_rule(Dwarf_Frame *row, struct elf_addr at, bool is_32_bit)
{
	struct evaluation evaluation = {.at = at, .is_32_bit = is_32_bit};
	struct unwind_rule rule = {.kind = UNWIND_STEP, .flags = is_32_bit ? RULE_32_BIT : 0};
	bool is_signal;
	int return_column = dwarf_frame_info(row, NULL, NULL, &is_signal);
	bool has_cfa = translate_cfa(&evaluation, row, &rule);

	translate_slot(&evaluation, row, return_column, SLOT_RETURN, &rule);
	if (rule.kind == UNWIND_ROOT)
		return (struct unwind_rule){.kind = UNWIND_ROOT};
	if (!has_cfa)
		return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
	for (unsigned slot = SLOT_FP; slot < SLOT_COUNT; slot++)
		translate_slot(&evaluation, row,
		               register_number(unwind_slot_register(slot, is_32_bit), is_32_bit),
		               slot, &rule);
	if (has_frame_record(&rule))
		rule.flags |= RULE_FRAME_RECORD;
	if (is_signal)
		rule.flags |= RULE_INTERRUPTS;
	/* longjmp and setcontext describe the place that they are going to. */
	if ((rule.saved | rule.moved) & 1 << SLOT_SP)
		rule.flags |= RULE_OTHER_STACK;
	return rule;
}
