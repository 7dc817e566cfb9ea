#include "runtime/hotspot/frame_rule.h"

#include "base/text.h"
#include "runtime/hotspot/instruction.h"
#include "runtime/hotspot/loop_scope.h"

#define MOST_INSTRUCTIONS 256
#define NOWHERE INT64_MIN
#define RECORD_BYTES 16
/* A ContinuationEntry, plus the frame record (saved FP and return address) of its frame. */
#define CONTINUATION_FRAME (64 + RECORD_BYTES)

enum trace_end {
	END_NOT_YET,
	END_UNKNOWN, /* Nothing suggests that the stack pointer is out of its usual place. */
	END_LOST,
	END_EXIT, /* A return or a tail call. */
	END_COMPUTED_JUMP,
	END_SETS_FP,
};

/* State for following code. Stack offsets count from the initial SP, or from FP once used. */
struct trace {
	struct vm_memory *vm;
	const struct hotspot_layout *layout;
	const struct blob *blob;
	uint64_t at, start;
	uint64_t loop_end; /* The end of a loop around `start` that has no pc_entry. */
	int64_t sp, saved_at, restored_from, fp;
	bool is_from_fp, sets_sender, restores_from_sender;
	struct {
		uint64_t at;
		int64_t sp;
	} untaken; /* The last forward branch. */
	struct pc_entry ahead, chosen;
};

struct unwind_rule frame_rule_unsaved(int32_t depth)
{
	struct unwind_rule rule = unwind_rule_fixed_frame(0);

	rule.cfa_offset += depth;
	return rule;
}

struct unwind_rule frame_rule_record(void)
{
	struct unwind_rule rule = unwind_rule_frame_pointer();

	rule.flags = 0;
	return rule;
}

void frame_rule_move(struct unwind_rule *rule, unsigned slot, uint8_t from_register)
{
	rule->saved &= ~(1 << slot);
	rule->moved |= 1 << slot;
	rule->places[slot] = from_register;
}

static struct unwind_rule sized_frame(int32_t size)
{
	struct unwind_rule rule = {UNWIND_STEP, REGISTER_SP, .cfa_offset = size};

	unwind_rule_save(&rule, SLOT_FP, -RECORD_BYTES);
	unwind_rule_save(&rule, SLOT_RETURN, -RECORD_BYTES / 2);
	return rule;
}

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

/* Only in a stub or a wrapper is FP sure to be a frame pointer. */
static enum trace_end take_effect(struct trace *trace, const struct instruction *code)
{
	bool keeps_fp = !trace->blob->pc_count;

	trace->sets_sender |= code->written == sender_register(trace->layout);
	if (code->effect == EFFECT_SAVES_FP && trace->saved_at == NOWHERE)
		trace->saved_at = trace->sp + code->slot;
	if (code->effect == EFFECT_RESTORES_FP)
		trace->restored_from = trace->sp + code->slot;
	if (code->effect == EFFECT_SETS_FP && keeps_fp) {
		trace->fp = trace->sp + code->slot;
		return END_SETS_FP;
	}
	if (code->effect == EFFECT_LEAVES) {
		trace->is_from_fp = true;
		trace->sp = RETURN_ADDRESS_BYTES;
	}
	trace->restores_from_sender = code->effect == EFFECT_LOSES_SP &&
	                              code->sp_source == sender_register(trace->layout);
	trace->sp += code->sp_change;
	return code->effect == EFFECT_LOSES_SP || code->effect == EFFECT_LOADS_SP ? END_LOST
	                                                                          : END_NOT_YET;
}

static enum trace_end take_flow(struct trace *trace, const struct instruction *code)
{
	const struct blob *blob = trace->blob;
	bool is_stuck = code->flow == FLOW_UNKNOWN ||
	                (code->flow == FLOW_JUMP && code->target >= blob->code &&
	                 code->target < trace->at && code->target < trace->untaken.at);

	/*
	 * A stub may have no frame size to fall back on, so leave its loops by the last forward
	 * branch.
	 */
	if (is_stuck && !blob->pc_count && trace->untaken.at > trace->at && !trace->is_from_fp) {
		trace->at = trace->untaken.at;
		trace->sp = trace->untaken.sp;
		return END_NOT_YET;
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
			return END_NOT_YET;
		return code->flow == FLOW_JUMP ? END_EXIT : END_UNKNOWN;
	}
}

/* Takes no conditional branch: the JVM's compilers put the likely path first. */
static enum trace_end follow(struct trace *trace)
{
	enum trace_end end = END_NOT_YET;

	trace->saved_at = trace->restored_from = NOWHERE;
	trace->ahead = entry_after(trace, trace->at);
	for (unsigned count = 0; count < MOST_INSTRUCTIONS && !end; count++) {
		struct instruction code = instruction_read(trace->vm, trace->at);
		if (pass_entries(trace, &code))
			return END_UNKNOWN;
		end = take_effect(trace, &code) ?: take_flow(trace, &code);
	}
	return end ?: END_UNKNOWN;
}

static struct unwind_rule rule_at(int64_t cfa, bool is_saved)
{
	if (cfa < RETURN_ADDRESS_BYTES || cfa > INT32_MAX)
		return (struct unwind_rule){UNWIND_UNSUPPORTED};
	struct unwind_rule rule = is_saved
	                                  ? sized_frame((int32_t)cfa)
	                                  : frame_rule_unsaved((int32_t)cfa - RETURN_ADDRESS_BYTES);
	rule.flags |= RULE_INFERRED;
	return rule;
}

static struct unwind_rule rule_of_trace(const struct trace *trace, enum trace_end end)
{
	int64_t cfa = end == END_EXIT      ? trace->sp + RETURN_ADDRESS_BYTES
	              : end == END_SETS_FP ? trace->fp + RECORD_BYTES
	                                   : trace->sp + trace->blob->frame_size;
	int64_t record = cfa - RECORD_BYTES;
	struct unwind_rule by_fp = frame_rule_record();

	by_fp.flags |= RULE_INFERRED;
	/* The stub of the entry barrier pushes a word before it saves FP. */
	if (trace->is_from_fp && end == END_EXIT && cfa == RECORD_BYTES + RETURN_ADDRESS_BYTES) {
		by_fp.cfa_offset = (int32_t)cfa;
		unwind_rule_save(&by_fp, SLOT_FP, -cfa);
	}
	if (trace->is_from_fp)
		return by_fp;
	if (end == END_EXIT)
		return rule_at(cfa, trace->restored_from == record && trace->saved_at != record);
	if (end == END_SETS_FP || (trace->blob->frame_size && end != END_LOST) ||
	    trace->blob->pc_count)
		return rule_at(cfa, trace->saved_at != record);
	return by_fp;
}

static struct frame_rule compiled_rule(struct trace *trace, bool is_interrupted)
{
	const struct blob *blob = trace->blob;
	struct pc_entry exact = blob_next_pc(trace->vm, trace->layout, blob, trace->at);

	if (!is_interrupted && exact.address == trace->at)
		return (struct frame_rule){sized_frame(blob->frame_size), exact.scope};
	/* Calls that cannot reach a safepoint have no entry. */
	if (!is_interrupted && !instruction_follows_call(trace->vm, trace->at))
		return (struct frame_rule){{UNWIND_UNMAPPED}};
	if (trace->at >= blob->stubs)
		return (struct frame_rule){rule_at(RETURN_ADDRESS_BYTES, false)};

	enum trace_end end = follow(trace);
	struct unwind_rule rule = rule_of_trace(trace, end);
	if (!trace->chosen.address && end != END_EXIT)
		trace->chosen = trace->ahead;
	uint32_t scope = rule.saved & 1 << SLOT_FP ? trace->chosen.scope : 0;
	if (trace->loop_end)
		scope = loop_scope(trace->vm, trace->layout, blob, trace->loop_end, scope);
	return (struct frame_rule){rule, scope};
}

/* Adapters move arguments, then jump. Once SP has moved, the sender register has its old value. */
static struct unwind_rule adapter_rule(struct trace *trace, bool is_interrupted)
{
	uint8_t sender = sender_register(trace->layout);
	struct unwind_rule rule = rule_at(RETURN_ADDRESS_BYTES, false);

	if (!is_interrupted && !CALL_PUSHES)
		return frame_rule_record();
	enum trace_end end = follow(trace);
	if (!is_interrupted || trace->restores_from_sender)
		rule.cfa_register = sender;
	else if (!trace->sets_sender && end != END_EXIT)
		frame_rule_move(&rule, SLOT_SP, sender);
	return rule;
}

static struct frame_rule stub_rule(struct trace *trace, const char *name, bool is_interrupted)
{
	const struct blob *blob = trace->blob;

	if (text_equal(name, "jdk.internal.vm.Continuation.enterSpecial") && !is_interrupted)
		return (struct frame_rule){sized_frame(blob->frame_size)};
	if (!is_interrupted && blob->has_oop_maps && blob->frame_size)
		return (struct frame_rule){blob->method ? frame_rule_record()
		                                        : sized_frame(blob->frame_size)};
	if (!is_interrupted && instruction_read(trace->vm, trace->at).effect == EFFECT_LOADS_SP)
		return (struct frame_rule){rule_at(CONTINUATION_FRAME, true),
		                           .is_return_barrier = true};
	if (!is_interrupted && !instruction_follows_call(trace->vm, trace->at))
		return (struct frame_rule){{UNWIND_UNMAPPED}};
	if (text_ends_with(name, " adapters"))
		return (struct frame_rule){adapter_rule(trace, is_interrupted)};
	/* Method handles' intrinsics are nmethods without a frame. */
	if (text_equal(name, "vtable chunks") || text_equal(name, "InlineCacheBuffer") ||
	    (blob->method && !blob->frame_size))
		return (struct frame_rule){rule_at(RETURN_ADDRESS_BYTES, false)};
	enum trace_end end = follow(trace);
	/* This stub pops the return address, and jumps to the caller's exception handler. */
	if (end == END_COMPUTED_JUMP && CALL_PUSHES && strstr(name, "unwind_exception"))
		return (struct frame_rule){rule_at(trace->sp, false)};
	return (struct frame_rule){rule_of_trace(trace, end)};
}

struct frame_rule frame_rule_find(struct vm_memory *vm, const struct hotspot_layout *layout,
                                  const struct blob *blob, const char *name, uint64_t resume,
                                  bool is_interrupted)
{
	struct trace trace = {vm, layout, blob, resume, resume};

	return blob->pc_count ? compiled_rule(&trace, is_interrupted)
	                      : stub_rule(&trace, name, is_interrupted);
}
