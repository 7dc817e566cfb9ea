/* An input is a thread's state, the rules of its code, and then its stack. */
#include "fuzz.h"
#include "runtime/runtime.h"
#include "unwind/unwind.h"

#define STACK_START 0x7000
#define RULES 4

struct head {
	uint64_t registers[REGISTER_COUNT];
	struct unwind_rule rules[RULES]; /* By the address, in turns of 256 bytes. */
	uint64_t callchain[4];
	uint16_t gap_offset, gap_size;
	uint8_t callchain_length, is_32_bit, in_system_call, late_rule;
};

/* Register numbers are kept to what the other targets check that every source of rules gives. */
static const struct unwind_rule *find_rule(void *context, const struct walk_frame *frame)
{
	static struct unwind_rule rule;
	struct unwind_rule *ret = &rule;
	const struct head *head = context;
	unsigned index = (frame->at.v >> 8) % RULES;

	*ret = head->rules[index];
	ret->cfa_register %= REGISTER_COUNT;
	ret->cfa_index %= REGISTER_COUNT;
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		if (ret->moved & 1 << slot)
			ret->places[slot] = (uint16_t)ret->places[slot] % REGISTER_COUNT;
	return head->late_rule != index + 1 ? ret : NULL;
}

static bool run(struct cursor input)
{
	static struct walk walk;
	struct head head;

	cursor_copy(&input, &head, sizeof(head));

	size_t chain_length = head.callchain_length % (ARRAY_LENGTH(head.callchain) + 1);
	AUTO_FREE uint64_t *chain = allocate(chain_length, sizeof(*chain));
	struct user_state state = {
		.is_32_bit = head.is_32_bit & 1,
		.in_system_call = head.in_system_call & 1,
		.stack_start = {STACK_START},
		.stack = input.at,
		.stack_size = input.left,
		.gap_offset = head.gap_offset,
		.gap_size = head.gap_size,
		.callchain = memcpy(chain, head.callchain, chain_length * sizeof(*chain)),
		.callchain_length = chain_length,
	};
	memcpy(state.registers, head.registers, sizeof(state.registers));
	runtime_frameless_return(&state);

	bool is_done = unwind(&state, find_rule, &head, &walk);
	EXPECT(walk.depth >= 1 && walk.depth <= EMBER_MAX_FRAMES);
	EXPECT(walk.cut == GAP_NONE || gap_class(walk.cut) == GAP_CLASS_CUT);
	EXPECT(is_done == (walk.cut != GAP_RULES_LATE));
	return walk.depth >= 3 && !walk.cut;
}

static void add_seeds(void)
{
	struct {
		struct head head;
		uint64_t stack[80];
	} seed = {
		{.registers = {[REGISTER_FP] = STACK_START,
	                       [REGISTER_SP] = STACK_START,
	                       [REGISTER_IP] = 0x010},
	         .rules = {unwind_rule_frame_pointer(),
	                   {UNWIND_JIT},
	                   {UNWIND_ROOT},
	                   {UNWIND_SIGNAL}},
	         .callchain = {0x010, 0x110, 0x210},
	         .callchain_length = 3},
		{STACK_START + 16, 0x110, 0, 0x210},
	};

	add_seed(&seed, sizeof(seed));
	/* The copy ends after one frame, and the kernel's chain leads on. */
	add_seed(&seed, sizeof(seed.head) + 16);
	/* A signal's frame, in which every register is in the root. */
	for (size_t i = 2; i < ARRAY_LENGTH(seed.stack); i++)
		seed.stack[i] = 0x210;
	seed.stack[1] = 0x310;
	add_seed(&seed, sizeof(seed));
}

FUZZ_TARGET(unwinder, "unwind", "machine_leave_signal")
