/*
 * CRuby, with and without YJIT. BPF lists the thread's control frames, and their instruction
 * sequences are read later for names and lines.
 */
#include "base/text.h"
#include "process/space.h"
#include "runtime/ruby/ruby.bpf.h"
#include "runtime/ruby/ruby_code.h"
#include "runtime/ruby/ruby_version.h"
#include "unwind/machine.h"

#define SAVED_WORDS 3
#define MOST_PUSHED_WORDS 24

static enum code_role classify(const char *function, struct unwind_rule *rule)
{
	return text_starts_with(function, RUBY_INNER_LOOP) ? ROLE_INNER_LOOP : ROLE_PLAIN;
}

static bool returns_to_ruby(const struct compiled_frame *frame, uint64_t words)
{
	uint64_t address;

	return stack_read(frame->state, frame->frame->stack_pointer + 8 * words, &address) &&
	       address >= frame->interpreter->start.v && address < frame->interpreter->end.v;
}

/*
 * Compiled methods call each other by jumps, so all share the frame of their entry. On x86-64 that
 * has three saved registers, then whatever was pushed for a call, and seldom a frame pointer.
 */
static enum code_role pass_compiled(const struct compiled_frame *frame, struct unwind_rule *ret)
{
	*ret = (struct unwind_rule){UNWIND_JIT};
	if (!UNWINDS_32_BIT)
		return ROLE_INNER_LOOP;
	/* Only an interrupted entry or exit stub has fewer than SAVED_WORDS on the stack. */
	uint64_t fewest = frame->frame->is_interrupted && !returns_to_ruby(frame, SAVED_WORDS)
	                          ? 0
	                          : SAVED_WORDS;
	for (uint64_t words = fewest; words < MOST_PUSHED_WORDS; words++) {
		if (!returns_to_ruby(frame, words))
			continue;
		if (words &&
		    frame->frame->frame_pointer == frame->frame->stack_pointer + 8 * words - 8)
			return ROLE_INNER_LOOP;
		*ret = unwind_rule_fixed_frame((int32_t)(8 * words));
		ret->flags |= RULE_INFERRED;
		return ROLE_INNER_LOOP;
	}
	return ROLE_PLAIN;
}

const struct runtime ruby_runtime = {
	"Ruby",
	.files = "ruby ruby[0-9]* libruby*.so*",
	.loops = RUBY_LOOP " " RUBY_LOOP ".*",
	.gap = GAP_RUNTIME_UNREAD,
	.classify = classify,
	.frames_fix =
		"Ember reads Ruby 3.1 to 4.0, with --sampler bpf. For any other, use rbspy or "
		"the stackprof gem.",
	.map_fix = "Start Ruby 3.3 or later with --yjit-perf.",
	.frame_pointer_fix = "Start Ruby 3.3 or later with --yjit-perf.",
	.module = "[ruby]",
	.identify = ruby_identify,
	.walk = ember_ruby_walk,
	.pass_compiled = pass_compiled,
	.summarise = ruby_summarise,
	.name_frame = ruby_name_frame,
};
