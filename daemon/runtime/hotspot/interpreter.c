#include "runtime/hotspot/interpreter.h"

#include "base/text.h"
#include "runtime/hotspot/frame_rule.h"
#include "runtime/hotspot/instruction.h"

#define MOST_CODELETS 1024
#define LARGEST_CODELET (32 * KIB)

#if defined(__x86_64__)
#define CODE_ALIGNMENT 32
#else
#define CODE_ALIGNMENT 4
/* On arm64 a frame's slots are stored in any order, within this many instructions of setting FP. */
#define BUILDING_INSTRUCTIONS 8
#endif

enum frame_stage {
	STAGE_WHOLE,
	STAGE_ABSENT, /* Before FP is set, or after it is restored. */
	STAGE_BUILDING,
};

struct frame_state {
	enum frame_stage stage;
	uint8_t sender; /* The register that holds the caller's stack pointer. */
	/* Holds the return address; NO_REGISTER if that has not been popped. */
	uint8_t return_register;
	int64_t depth; /* What has been pushed since the return address, or since FP was set. */
	unsigned instructions; /* Since FP was set. */
};

void codelets_read(struct vm_memory *vm, const struct hotspot_layout *layout,
                   struct codelets *codelets)
{
	uint64_t queue = vm_u64(vm, layout->interpreter);
	uint64_t start = vm_u64(vm, queue + layout->queue_start);
	uint64_t end = start + vm_u32(vm, queue + layout->queue_size);

	if (vm->failed || end == codelets->end)
		return;
	codelets->starts.count = 0;
	for (uint64_t at = start; at < end && codelets->starts.count < MOST_CODELETS;
	     at += vm_u32(vm, at + layout->codelet_size))
		VECTOR_PUSH(codelets->starts, at);
	if (!vm->failed) {
		codelets->start = start;
		codelets->end = end;
	}
}

static bool is_built(const struct frame_state *state, const struct hotspot_layout *layout)
{
#if defined(__x86_64__)
	return state->depth >= -frame_bytecode_offset(layout);
#else
	return state->instructions >= BUILDING_INSTRUCTIONS;
#endif
}

static void run_without_frame(struct frame_state *state, const struct instruction *code)
{
	state->depth -= code->sp_change;
	if (code->effect == EFFECT_SETS_FP) {
		*state = (struct frame_state){STAGE_BUILDING, state->sender, NO_REGISTER};
	} else if (code->popped != NO_REGISTER && state->depth == -RETURN_ADDRESS_BYTES) {
		state->return_register = code->popped;
	} else if (code->pushed != NO_REGISTER && code->pushed == state->return_register) {
		state->return_register = NO_REGISTER;
		state->depth = 0;
	}
}

static void run(struct frame_state *state, const struct instruction *code,
                const struct hotspot_layout *layout)
{
	if (state->stage == STAGE_ABSENT) {
		run_without_frame(state, code);
	} else if (state->stage == STAGE_BUILDING) {
		state->depth -= code->sp_change;
		state->instructions++;
		if (is_built(state, layout))
			*state = (struct frame_state){STAGE_WHOLE, NO_REGISTER, NO_REGISTER};
	} else if (code->effect == EFFECT_LOADS_SENDER) {
		state->sender = code->written;
	} else if (code->effect == (CALL_PUSHES ? EFFECT_LEAVES : EFFECT_RESTORES_FP) &&
	           state->sender != NO_REGISTER) {
		state->stage = STAGE_ABSENT;
	}
}

/*
 * Simulates the codelet from its start. Code after a jump or return belongs to another path, so if
 * there is no frame at that point, the state is reset to `first`.
 */
static struct frame_state state_at(struct vm_memory *vm, const struct hotspot_layout *layout,
                                   uint64_t codelet, uint64_t resume)
{
	const struct frame_state whole = {STAGE_WHOLE, NO_REGISTER, NO_REGISTER};
	struct frame_state first = whole;
	uint64_t at = roundup(codelet + layout->codelet_bytes, CODE_ALIGNMENT);
	char description[16];

	vm_text(vm, vm_u64(vm, codelet + layout->codelet_description), description,
	        sizeof(description));
	if (text_starts_with(description, "method entry"))
		first = (struct frame_state){STAGE_ABSENT, sender_register(layout), NO_REGISTER};
	struct frame_state state = first;
	while (at < resume && resume - at < LARGEST_CODELET) {
		struct instruction code = instruction_read(vm, at);
		if (!code.next)
			break;
		run(&state, &code, layout);
		if (state.stage == STAGE_WHOLE)
			first = whole;
		else if (code.flow == FLOW_JUMP || code.flow == FLOW_COMPUTED_JUMP ||
		         code.flow == FLOW_RETURN)
			state = state.stage == STAGE_ABSENT ? first : state;
		at = code.next;
	}
	return at == resume ? state : whole;
}

struct interpreter_rule interpreter_rule_find(struct vm_memory *vm,
                                              const struct hotspot_layout *layout,
                                              const struct codelets *codelets, uint64_t resume)
{
	uint64_t codelet = codelets->start;

	for (size_t i = 0; i < codelets->starts.count && codelets->starts.items[i] < resume; i++)
		codelet = codelets->starts.items[i];
	struct frame_state state = state_at(vm, layout, codelet, resume);
	struct unwind_rule rule = frame_rule_record();

	if (state.stage == STAGE_ABSENT) {
		bool is_on_stack = CALL_PUSHES && state.return_register == NO_REGISTER;
		rule = frame_rule_unsaved(is_on_stack ? (int32_t)state.depth : 0);
		rule.flags |= RULE_INFERRED;
		if (state.return_register != NO_REGISTER)
			frame_rule_move(&rule, SLOT_RETURN, state.return_register);
	}
	/* An adapter may have made room for arguments below a compiled caller's frame. */
	if (state.stage == STAGE_ABSENT || (state.stage == STAGE_BUILDING && !state.depth))
		frame_rule_move(&rule, SLOT_SP, state.sender);
	else
		unwind_rule_save(&rule, SLOT_SP, FRAME_SENDER_SP - rule.cfa_offset);
	return (struct interpreter_rule){rule, state.stage == STAGE_WHOLE};
}
