#include "runtime/hotspot/trace.h"

#define MOST_INSTRUCTIONS 256
#define MOST_IN_STUB 4096 /* Those for digests are unrolled. */
#define LONGEST_PROLOGUE 32 /* No epilogue is longer either. */
#define GOES_ON END_RAN_OUT

static struct pc_entry entry_after(const struct trace *trace, uint64_t address)
{
	return blob_next_pc(trace->vm, trace->layout, trace->blob, address + 1);
}

/*
 * Chooses the pc_entry for code between safepoints, which has none: the next entry that the code
 * reaches, or at the end of a loop the loop's own. True at a call that is a safepoint.
 */
static bool pass_entries(struct trace *trace, const struct instruction *code)
{
	bool is_safepoint = code->flow == FLOW_CALL && trace->ahead.address == code->next;
	bool loops = (code->flow == FLOW_BRANCH || code->flow == FLOW_JUMP) &&
	             code->target < trace->at && code->target >= trace->blob->code;

	if (!trace->chosen.address && trace->ahead.address <= code->next &&
	    (code->flow == FLOW_ONWARD || code->flow == FLOW_CALL || code->flow == FLOW_BRANCH))
		trace->chosen = trace->ahead;
	if (!trace->chosen.address && loops &&
	    entry_after(trace, code->target).address <= trace->at)
		trace->chosen = entry_after(trace, code->target);
	if (!trace->chosen.address && loops && code->target <= trace->start &&
	    trace->at >= trace->start && !trace->loop_end)
		trace->loop_end = code->next;
	if (code->flow == FLOW_JUMP)
		trace->ahead = entry_after(trace, code->target);
	else if (trace->ahead.address <= code->next && !is_safepoint)
		trace->ahead = entry_after(trace, code->next);
	return is_safepoint;
}

static void change_base(struct trace *trace, enum trace_base base, int64_t at)
{
	trace->base = base;
	trace->base_at = at;
	trace->sp = 0;
	trace->has_copy = trace->untaken.at = 0;
	trace->saved_at = trace->restored_from = trace->highest_sp = NOWHERE;
	trace->last_push.to = NOWHERE;
}

/* String.indexOf and some digests move SP by a varying amount, and keep its old value. */
static enum trace_end restore_sp(struct trace *trace, int64_t slot)
{
	uint8_t from = trace->last_push.from;
	bool was_pushed = trace->last_push.to == slot;

	if (was_pushed && trace->has_copy & 1U << from)
		trace->sp = trace->copies[from];
	else if (trace->base != BASE_SP || (!was_pushed && slot < 0))
		return END_LOST;
	else
		change_base(trace, was_pushed ? BASE_REGISTER : BASE_SLOT,
		            was_pushed ? from : slot);
	return GOES_ON;
}

/* A stub that is short of registers may use FP as any other, and restore it just before. */
static void leave_frame(struct trace *trace)
{
	if (trace->fp_slot != NOWHERE)
		change_base(trace, BASE_SLOT, trace->fp_slot);
	/* A slot that only another slot leads to has no rule. SP is back at FP by then. */
	else if (trace->base != BASE_SLOT || trace->restored_from == trace->saved_at)
		change_base(trace, BASE_FP, 0);
	trace->fp_slot = NOWHERE;
	trace->restored_from = trace->sp;
	trace->sp += RETURN_ADDRESS_BYTES;
}

/* Only in a stub or a wrapper is FP sure to be a frame pointer. */
static enum trace_end take_effect(struct trace *trace, const struct instruction *code)
{
	int64_t slot = trace->sp + code->slot;

	trace->sets_sender |= code->written == sender_register(trace->layout);
	trace->restores_from_sender = code->effect == EFFECT_LOSES_SP &&
	                              code->sp_source == sender_register(trace->layout);
	if (code->written < TRACED_REGISTERS && code->effect != EFFECT_LOADS_SENDER) {
		trace->has_copy |= 1U << code->written;
		trace->copies[code->written] = slot;
	}
	if (code->pushed < TRACED_REGISTERS) {
		trace->last_push.from = code->pushed;
		trace->last_push.to = slot;
	}
	trace->sp += code->sp_change;
	switch (code->effect) {
	case EFFECT_SAVES_FP:
		trace->saved_at = trace->saved_at == NOWHERE ? slot : trace->saved_at;
		return GOES_ON;
	case EFFECT_RESTORES_FP:
		trace->restored_from = slot;
		if (trace->base == BASE_SP)
			trace->fp_slot = slot != trace->saved_at && slot >= 0 ? slot : NOWHERE;
		return GOES_ON;
	case EFFECT_SETS_FP:
		trace->fp = slot;
		return trace->blob->pc_count ? GOES_ON : END_SETS_FP;
	case EFFECT_LEAVES:
		leave_frame(trace);
		return GOES_ON;
	case EFFECT_RESTORES_SP:
		return restore_sp(trace, slot);
	case EFFECT_LOSES_SP:
	case EFFECT_LOADS_SP:
		return END_LOST;
	default:
		return GOES_ON;
	}
}

static enum trace_end take_flow(struct trace *trace, const struct instruction *code)
{
	const struct blob *blob = trace->blob;
	bool is_stuck = code->flow == FLOW_UNKNOWN ||
	                (code->flow == FLOW_JUMP && code->target >= blob->code &&
	                 code->target < trace->at && code->target < trace->untaken.at);

	if (is_stuck && trace->leaves_loops && trace->untaken.at > trace->at &&
	    trace->base != BASE_FP) {
		trace->at = trace->untaken.at;
		trace->sp = trace->untaken.sp;
		return GOES_ON;
	}
	if (code->flow == FLOW_BRANCH && code->target > trace->at &&
	    code->target < blob->code_end) {
		trace->untaken.at = code->target;
		trace->untaken.sp = trace->sp;
	}
	trace->at = code->flow == FLOW_JUMP ? code->target : code->next;
	switch (code->flow) {
	case FLOW_RETURN:
		return END_EXIT;
	case FLOW_COMPUTED_JUMP:
		return trace->restored_from != NOWHERE ? END_EXIT : END_COMPUTED_JUMP;
	case FLOW_UNKNOWN:
		return END_UNKNOWN;
	default:
		if (trace->at >= blob->code && trace->at < blob->code_end)
			return GOES_ON;
		return code->flow == FLOW_JUMP ? END_EXIT : END_UNKNOWN;
	}
}

enum trace_end trace_follow(struct trace *trace)
{
	unsigned most = trace->blob->pc_count ? MOST_INSTRUCTIONS : MOST_IN_STUB;
	enum trace_end end = GOES_ON;

	change_base(trace, BASE_SP, 0);
	trace->fp_slot = NOWHERE;
	trace->ahead = entry_after(trace, trace->at);
	for (unsigned count = 0; count < most && end == GOES_ON; count++) {
		struct instruction code = instruction_read(trace->vm, trace->at);
		if (pass_entries(trace, &code))
			return END_UNKNOWN;
		end = take_effect(trace, &code) ?: take_flow(trace, &code);
		if (count >= LONGEST_PROLOGUE && count < most - LONGEST_PROLOGUE)
			trace->highest_sp = MAX(trace->highest_sp, trace->sp);
	}
	/* It may have run out within an intrinsic that pushes, as String.compareTo does. */
	if (end == END_RAN_OUT && trace->blob->pc_count && trace->highest_sp != NOWHERE)
		trace->sp = trace->highest_sp;
	return end;
}
