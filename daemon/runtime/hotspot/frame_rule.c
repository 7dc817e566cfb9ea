#include "runtime/hotspot/frame_rule.h"

#include "base/text.h"
#include "runtime/hotspot/loop_scope.h"
#include "runtime/hotspot/trace.h"

#define RECORD_BYTES 16
/* A ContinuationEntry, plus the frame record (saved FP and return address) of its frame. */
#define CONTINUATION_FRAME (64 + RECORD_BYTES)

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

/* The same, where `cfa` counts from the trace's base. */
static struct unwind_rule rule_from_base(const struct trace *trace, int64_t cfa, bool is_saved)
{
	struct unwind_rule rule = rule_at(cfa, is_saved);

	if (trace->base == BASE_REGISTER)
		rule.cfa_register = (uint8_t)trace->base_at;
	if (trace->base != BASE_SLOT)
		return rule;
	if (cfa > INT16_MAX || trace->base_at > INT32_MAX)
		return (struct unwind_rule){UNWIND_UNSUPPORTED};
	rule.flags |= RULE_CFA_LOADED;
	rule.cfa_offset = (int32_t)trace->base_at;
	rule.cfa_addend = (int16_t)cfa;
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
	if (trace->base == BASE_FP && end == END_EXIT &&
	    cfa == RECORD_BYTES + RETURN_ADDRESS_BYTES) {
		by_fp.cfa_offset = (int32_t)cfa;
		unwind_rule_save(&by_fp, SLOT_FP, -cfa);
	}
	if (trace->base == BASE_FP)
		return by_fp;
	if (end == END_EXIT)
		return rule_from_base(trace, cfa,
		                      trace->restored_from == record && trace->saved_at != record);
	if (end == END_SETS_FP || (trace->blob->frame_size && end != END_LOST) ||
	    trace->blob->pc_count)
		return rule_from_base(trace, cfa, trace->saved_at != record);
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

	struct trace onward = *trace;
	enum trace_end end = trace_follow(trace);
	/* The scope is that of the loop, but what an intrinsic has pushed shows only after it. */
	onward.leaves_loops = true;
	struct unwind_rule rule = end == END_RAN_OUT ? rule_of_trace(&onward, trace_follow(&onward))
	                                             : rule_of_trace(trace, end);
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
	enum trace_end end = trace_follow(trace);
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
	enum trace_end end = trace_follow(trace);
	/* This stub pops the return address, and jumps to the caller's exception handler. */
	if (end == END_COMPUTED_JUMP && CALL_PUSHES && strstr(name, "unwind_exception"))
		return (struct frame_rule){rule_at(trace->sp, false)};
	return (struct frame_rule){rule_of_trace(trace, end)};
}

struct frame_rule frame_rule_find(struct vm_memory *vm, const struct hotspot_layout *layout,
                                  const struct blob *blob, const char *name, uint64_t resume,
                                  bool is_interrupted)
{
	/* A stub may have no frame size to fall back on. */
	struct trace trace = {vm, layout, blob, resume, resume, .leaves_loops = !blob->pc_count};

	return blob->pc_count ? compiled_rule(&trace, is_interrupted)
	                      : stub_rule(&trace, name, is_interrupted);
}
