#include "unwind/unwind.h"

#include "base/memory.h"
#include "unwind/machine.h"

#define RED_ZONE 128
#define MOST_SAVED_BYTES 512
#define NOT_SPLICED SIZE_MAX
#define PREFETCHED_BYTES 8192
#define PLAIN_FLAGS (RULE_FRAME_RECORD | RULE_NOT_A_CALL | RULE_CALL_UNCHECKED)

struct walker {
	const struct user_state *state;
	struct registers registers;
	uint64_t plain_size; /* A word at an offset below this lies in the copy, before any gap. */
	bool interrupted; /* The frame stopped at its instruction pointer, not in a call. */
	bool follows_jit; /* The callee was generated code, so SP is only a lower bound. */
	size_t chain_index; /* This frame's entry in the kernel's callchain, once that is in use. */
};

static bool is_known(const struct walker *walker, unsigned number)
{
	return walker->registers.known & REGISTER_BIT(number);
}

static uint64_t known_frame_pointer(const struct walker *walker)
{
	return is_known(walker, REGISTER_FP) ? walker->registers.values[REGISTER_FP] : 0;
}

static enum gap_reason find_cfa(const struct walker *walker, const struct unwind_rule *rule,
                                uint64_t *ret)
{
	if (!is_known(walker, rule->cfa_register))
		return GAP_UNSUPPORTED_RULE;
	*ret = walker->registers.values[rule->cfa_register] + rule->cfa_offset;
	if (rule->flags & RULE_CFA_INDEXED) {
		if (!is_known(walker, rule->cfa_index))
			return GAP_UNSUPPORTED_RULE;
		*ret += 8 * walker->registers.values[rule->cfa_index];
	}
	if (rule->flags & RULE_CFA_LOADED) {
		if (!stack_read(walker->state, *ret, ret))
			return GAP_STACK_NOT_COPIED;
		*ret += rule->cfa_addend;
	}
	return GAP_NONE;
}

/* Fills `values` for the slots that the rule changes. Returns a mask of the unreadable slots. */
static unsigned load_slots(const struct walker *walker, const struct unwind_rule *rule,
                           uint64_t cfa, uint64_t values[SLOT_COUNT])
{
	const uint64_t *now = walker->registers.values;
	unsigned lost = rule->lost | (is_known(walker, REGISTER_FP) ? 0 : rule->from_fp);

	for (unsigned left = rule->saved; left; left &= left - 1) {
		unsigned slot = __builtin_ctz(left);
		uint64_t base = rule->from_fp & 1 << slot ? now[REGISTER_FP] : cfa;
		uint64_t address = base + unwind_rule_place(rule, slot);

		if (stack_read(walker->state, address, &values[slot]))
			continue;
		/*
		 * After an epilogue pops a register, rules still give its stack slot. So if that
		 * slot is just below SP in an interrupted frame, keep the current value.
		 */
		values[slot] = now[unwind_slot_register(slot, walker->state->is_32_bit)];
		if (!walker->interrupted || slot == SLOT_RETURN ||
		    now[REGISTER_SP] - address - 1 >= RED_ZONE)
			lost |= 1 << slot;
	}
	for (unsigned left = rule->moved; left; left &= left - 1) {
		unsigned slot = __builtin_ctz(left);

		values[slot] = now[rule->places[slot]];
		if (!is_known(walker, rule->places[slot]))
			lost |= 1 << slot;
	}
	return lost;
}

static void pop_link_register(struct walker *walker)
{
	struct registers *registers = &walker->registers;
	unsigned link = unwind_slot_register(SLOT_RETURN, false);

	if (stack_read(walker->state, registers->values[REGISTER_SP], &registers->values[link]))
		registers->known |= REGISTER_BIT(link);
	registers->values[REGISTER_SP] += 16;
}

/* Moves to the caller, or changes nothing. */
static enum gap_reason step_in_copy(struct walker *walker, const struct unwind_rule *rule)
{
	struct registers *registers = &walker->registers;
	bool is_32_bit = walker->state->is_32_bit;
	unsigned changed = rule->saved | rule->moved | rule->lost;
	uint64_t values[SLOT_COUNT] = {0};
	uint64_t cfa;
	enum gap_reason gap = find_cfa(walker, rule, &cfa);

	if (gap)
		return gap;
	/* Only a frame that made no call can have a size of zero. */
	if (cfa < registers->values[REGISTER_SP] + !walker->interrupted &&
	    !(rule->flags & RULE_OTHER_STACK))
		return GAP_BAD_FRAME;
	values[SLOT_SP] = cfa;
	unsigned lost = load_slots(walker, rule, cfa, values);
	unsigned lost_vital = lost & (1 << SLOT_RETURN | 1 << SLOT_SP);
	if (lost_vital || !(changed & 1 << SLOT_RETURN))
		return lost_vital & rule->saved ? GAP_STACK_NOT_COPIED : GAP_UNSUPPORTED_RULE;

	registers->known &= ~REGISTER_BIT(unwind_slot_register(SLOT_RETURN, is_32_bit));
	for (unsigned left = (changed | 1 << SLOT_SP) & ~(1 << SLOT_RETURN); left;
	     left &= left - 1) {
		unsigned slot = __builtin_ctz(left);
		unsigned number = unwind_slot_register(slot, is_32_bit);

		registers->values[number] = values[slot];
		registers->known |= REGISTER_BIT(number);
		if (lost & 1 << slot)
			registers->known &= ~REGISTER_BIT(number);
	}
	registers->values[REGISTER_IP] = machine_code_address(values[SLOT_RETURN]);
	if (rule->flags & RULE_LINK_PUSHED)
		pop_link_register(walker);
	return GAP_NONE;
}

/*
 * The kernel followed frame pointers blindly. Its callchain can continue our walk only if it passed
 * through this frame's record, so retrace its steps in the copy to check that.
 */
static bool join_chain(struct walker *walker, const struct unwind_rule *rule)
{
	const struct user_state *state = walker->state;
	uint64_t target = walker->registers.values[REGISTER_FP];
	uint64_t record = state->registers[REGISTER_FP];
	uint64_t cfa, return_address;

	if (!is_known(walker, REGISTER_FP) || find_cfa(walker, rule, &cfa) ||
	    cfa + unwind_rule_place(rule, SLOT_FP) != target)
		return false;
	for (size_t i = 0; i + 1 < state->callchain_length; i++) {
		if (record == target) {
			walker->chain_index = i;
			return true;
		}
		if (!stack_read(state, record + word_size(state), &return_address) ||
		    machine_code_address(return_address) != state->callchain[i + 1] ||
		    !stack_read(state, record, &record))
			return false;
	}
	return false;
}

static enum gap_reason step_in_chain(struct walker *walker, const struct unwind_rule *rule)
{
	if (!(rule->flags & RULE_FRAME_RECORD) ||
	    (walker->chain_index == NOT_SPLICED && !join_chain(walker, rule)) ||
	    walker->chain_index + 1 >= walker->state->callchain_length)
		return GAP_STACK_NOT_COPIED;
	walker->registers.values[REGISTER_IP] = walker->state->callchain[++walker->chain_index];
	walker->registers.values[REGISTER_SP] = 0;
	walker->registers.known = 0;
	return GAP_NONE;
}

static bool is_foreign(const struct walker *walker, const struct unwind_rule *rule)
{
	return (unsigned)unwind_rule_word_size(rule) != word_size(walker->state);
}

static enum gap_reason step_by_rule(struct walker *walker, const struct unwind_rule *rule)
{
	enum gap_reason gap = GAP_STACK_NOT_COPIED;

	if (is_foreign(walker, rule))
		return GAP_FOREIGN_ABI;
	if (walker->chain_index == NOT_SPLICED)
		gap = step_in_copy(walker, rule);
	if (gap == GAP_STACK_NOT_COPIED)
		gap = step_in_chain(walker, rule);
	walker->interrupted = rule->flags & RULE_INTERRUPTS;
	return gap;
}

static enum gap_reason step_by_frame_pointer(struct walker *walker)
{
	struct unwind_rule rule =
		unwind_rule_frame_record(UNWINDS_32_BIT && walker->state->is_32_bit);
	const uint64_t *values = walker->registers.values;

	/* An FP that is misaligned, or over 8 MB above SP, is not a frame pointer. */
	if (walker->chain_index == NOT_SPLICED &&
	    (!is_known(walker, REGISTER_FP) || values[REGISTER_FP] % word_size(walker->state) ||
	     values[REGISTER_FP] - values[REGISTER_SP] > (8u << 20)))
		return GAP_JIT_NO_FRAME_POINTER;
	return step_by_rule(walker, &rule);
}

static enum gap_reason step_over_signal(struct walker *walker, const struct unwind_rule *rule)
{
	if (is_foreign(walker, rule))
		return GAP_FOREIGN_ABI;
	if (walker->chain_index != NOT_SPLICED ||
	    !machine_leave_signal(walker->state,
	                          walker->registers.values[REGISTER_SP] + rule->cfa_offset,
	                          &walker->registers))
		return GAP_STACK_NOT_COPIED;
	walker->interrupted = true;
	return GAP_NONE;
}

/*
 * On arm64, generated code such as V8's entry may save registers above its frame record. That
 * leaves the caller's SP too low, so work it out from the caller's FP.
 */
static void mend_stack_pointer(struct walker *walker, const struct unwind_rule *rule)
{
	uint64_t *values = walker->registers.values;
	uint64_t pointer =
		values[REGISTER_FP] - unwind_rule_place(rule, SLOT_FP) - rule->cfa_offset;

	if (rule->flags & RULE_FRAME_RECORD && rule->cfa_register == REGISTER_SP &&
	    is_known(walker, REGISTER_FP) && pointer - values[REGISTER_SP] <= MOST_SAVED_BYTES)
		values[REGISTER_SP] = pointer;
}

static enum gap_reason step(struct walker *walker, const struct unwind_rule *rule)
{
	bool follows_jit = walker->follows_jit;

	walker->follows_jit = rule->kind == UNWIND_JIT;
	switch (rule->kind) {
	case UNWIND_STEP:
		if (follows_jit)
			mend_stack_pointer(walker, rule);
		return step_by_rule(walker, rule);
	case UNWIND_JIT:
		return step_by_frame_pointer(walker);
	case UNWIND_SIGNAL:
		return step_over_signal(walker, rule);
	case UNWIND_NO_RULES:
		return walker->state->is_32_bit ? GAP_FOREIGN_ABI : GAP_NO_UNWIND_RULES;
	case UNWIND_UNREADABLE:
		return GAP_RULES_UNREADABLE;
	case UNWIND_UNMAPPED:
		return GAP_RETURN_UNMAPPED;
	case UNWIND_GONE:
		return GAP_RULES_GONE;
	default:
		return GAP_UNSUPPORTED_RULE;
	}
}

/* The gap reason if the address that this rule yields turns out not to be a return address. */
static enum gap_reason doubt_about(const struct unwind_rule *rule)
{
	if (rule->kind == UNWIND_JIT)
		return GAP_JIT_NO_FRAME_POINTER;
	if (rule->flags & RULE_INFERRED)
		return GAP_NO_UNWIND_RULES;
	/*
	 * Assembly may base its CFA on a scratch register, which a step does not restore. The value
	 * may be stale, so the return address found with it has to be confirmed.
	 */
	if (rule->kind == UNWIND_STEP && !(rule->flags & RULE_INTERRUPTS) &&
	    ((rule->cfa_register != REGISTER_SP && rule->cfa_register != REGISTER_FP) ||
	     rule->flags & RULE_CFA_INDEXED))
		return GAP_UNSUPPORTED_RULE;
	return GAP_NONE;
}

/* As for nearly every frame: its registers were pushed, and nothing about it is in doubt. */
static inline bool is_plain(const struct unwind_rule *rule)
{
	return rule->kind == UNWIND_STEP && !(rule->flags & ~PLAIN_FLAGS) &&
	       !(rule->from_fp | rule->from_base | rule->moved | rule->lost) &&
	       (rule->saved & (1 << SLOT_RETURN | 1 << SLOT_SP)) == 1 << SLOT_RETURN;
}

/* False, with nothing changed, unless they all lie before the copy's gap. */
static inline bool pop_registers(struct walker *walker, const struct unwind_rule *rule,
                                 uint64_t top)
{
	unsigned slots = rule->saved & ~(1 << SLOT_RETURN);

	for (unsigned left = slots; left; left &= left - 1)
		if (top + rule->places[__builtin_ctz(left)] * SLOT_UNIT >= walker->plain_size)
			return false;
	for (unsigned left = slots; left; left &= left - 1) {
		unsigned slot = __builtin_ctz(left);
		unsigned number = unwind_slot_register(slot, false);

		memcpy(&walker->registers.values[number],
		       walker->state->stack + (top + rule->places[slot] * SLOT_UNIT),
		       sizeof(uint64_t));
		walker->registers.known |= REGISTER_BIT(number);
	}
	return true;
}

/*
 * Fast path: adds callers for as long as the newest frame is plain, and gives that frame's rule.
 * Each frame waits for the last one's return address, so little else may lie on the way to that.
 */
static const struct unwind_rule *walk_plainly(struct walker *walker, const struct unwind_rule *rule,
                                              rule_finder find, void *context, struct walk *walk)
{
	struct registers *registers = &walker->registers;
	const uint8_t *stack = walker->state->stack;
	uint64_t start = walker->state->stack_start.v;
	struct walk_frame *frame = &walk->frames[walk->depth];

	while (rule && is_plain(rule) && frame < &walk->frames[EMBER_MAX_FRAMES - 1]) {
		uint64_t cfa = frame->stack_pointer, resume;
		if (rule->cfa_register != REGISTER_SP) {
			if (rule->cfa_register != REGISTER_FP || !frame->frame_pointer)
				break;
			cfa = frame->frame_pointer;
		}
		uint64_t place =
			cfa - start + rule->cfa_offset + rule->places[SLOT_RETURN] * SLOT_UNIT;
		cfa += rule->cfa_offset;
		if (cfa <= frame->stack_pointer || place >= walker->plain_size ||
		    !pop_registers(walker, rule, cfa - start))
			break;
		memcpy(&resume, stack + place, sizeof(resume));
		resume = machine_code_address(resume);
		registers->known &= ~REGISTER_BIT(unwind_slot_register(SLOT_RETURN, false));
		registers->values[REGISTER_IP] = resume;
		frame++;
		frame->at.v = resume - 1;
		frame->is_interrupted = frame->is_doubted = walker->interrupted = false;
		frame->stack_pointer = registers->values[REGISTER_SP] = cfa;
		frame->frame_pointer = known_frame_pointer(walker);
		rule = find(context, frame);
	}
	walk->depth = frame - walk->frames;
	return rule;
}

static void walker_init(struct walker *walker, const struct user_state *state)
{
	/* The copy is uncached and each read depends on the last: prefetch to overlap misses. */
	for (size_t at = 0, end = MIN(state->stack_size, PREFETCHED_BYTES); at < end;
	     at += CACHE_LINE)
		__builtin_prefetch(state->stack + at);
	size_t size =
		state->gap_size ? MIN(state->gap_offset, state->stack_size) : state->stack_size;
	walker->plain_size = state->is_32_bit ? 0 : size - MIN(size, sizeof(uint64_t) - 1);
	walker->state = state;
	walker->interrupted = true;
	walker->follows_jit = false;
	walker->chain_index = NOT_SPLICED;
	walker->registers.known = ALL_REGISTERS;
	memcpy(walker->registers.values, state->registers, sizeof(walker->registers.values));
	for (unsigned i = 0; state->is_32_bit && i < REGISTER_COUNT; i++)
		walker->registers.values[i] = (uint32_t)state->registers[i];
}

bool unwind(const struct user_state *state, rule_finder find, void *context, struct walk *ret)
{
	static const struct unwind_rule fiber_base = {UNWIND_ROOT, .flags = RULE_RETURNED_INTO};
	struct walker walker;
	enum gap_reason doubt = GAP_NONE;

	walker_init(&walker, state);
	ret->ends_at_zero = false;
	for (ret->depth = 0; ret->depth < EMBER_MAX_FRAMES;) {
		struct walk_frame *frame = &ret->frames[ret->depth];
		uint64_t resume = walker.registers.values[REGISTER_IP];

		frame->at.v = resume - (ret->depth ? !walker.interrupted : state->in_system_call);
		frame->is_doubted = doubt;
		frame->is_interrupted = frame->at.v == resume;
		frame->stack_pointer = walker.registers.values[REGISTER_SP];
		frame->frame_pointer = known_frame_pointer(&walker);
		const struct unwind_rule *rule = find(context, frame);
		if (!doubt && !walker.follows_jit && walker.chain_index == NOT_SPLICED)
			rule = walk_plainly(&walker, rule, find, context, ret);
		frame = &ret->frames[ret->depth];
		resume = walker.registers.values[REGISTER_IP];
		bool is_leaf = ret->depth == 0;
		if (!rule) {
			ret->depth += is_leaf;
			ret->cut = GAP_RULES_LATE;
			return false;
		}
		if (rule->flags & RULE_FIBER_BASE && !walker.interrupted)
			rule = &fiber_base;
		if (!is_leaf &&
		    (rule->kind == UNWIND_UNMAPPED || (doubt && rule->flags & RULE_NOT_A_CALL))) {
			ret->cut = doubt ? doubt : GAP_RETURN_UNMAPPED;
			ret->ends_at_zero = !doubt && !resume;
			return true;
		}
		if (rule->flags & RULE_RETURNED_INTO && !is_leaf)
			frame->at.v = resume;
		ret->depth++;
		ret->cut = rule->kind == UNWIND_ROOT ? GAP_NONE : step(&walker, rule);
		if (ret->cut || rule->kind == UNWIND_ROOT) {
			if (rule->flags & RULE_STACK_BASE)
				ret->cut = GAP_NONE;
			return true;
		}
		doubt = doubt_about(rule);
	}
	ret->cut = GAP_TOO_MANY_FRAMES;
	return true;
}
