/* Erlang/OTP with the JIT: read from its memory, or else as `+JPperf true` names its code. */
#include "base/text.h"
#include "runtime/erlang/beam_reader.h"
#include "runtime/erlang/erlang.bpf.h"

/* Marks the roots: each Erlang process has its own stack, and the scheduler runs between them. */
static bool describe(const struct generated_code *code, struct code_description *description)
{
	const char *name = code->name + (*code->name == '$');

	if (!text_starts_with(name, "erts_beamasm:normal_exit/") &&
	    !text_equal(name, "global::process_main"))
		return false;
	description->rule = (struct unwind_rule){UNWIND_ROOT};
	return true;
}

/*
 * Native stacks end at these functions. The scheduler's work between two Erlang processes belongs
 * to neither, and a dirty scheduler's belongs to the process that it works for.
 */
static enum code_role classify(const char *function, struct unwind_rule *rule)
{
	if (text_equal(function, "erts_schedule") ||
	    text_equal(function, "erts_dirty_process_main"))
		*rule = (struct unwind_rule){UNWIND_ROOT};
	return ROLE_PLAIN;
}

const struct runtime erlang_runtime = {
	"Erlang",
	.files = "beam.smp beam.*.smp",
	/* Its JIT has no loop. This is the emulator's, before OTP 24 or without the JIT. */
	.own_loops = "process_main",
	.entries = "erts_dirty_process_main",
	.gap = GAP_RUNTIME_OPTION,
	.frames_fix = "Use a build of Erlang/OTP 25 or later that has the JIT.",
	.map_fix =
		"Ember reads Erlang/OTP 25 to 29 on x86-64. Start any other with +JPperf true, on "
		"its command line or in ERL_FLAGS.",
	.frame_pointer_fix = "Start erl with +JPperf true, if it lacks that. Even so, a stack ends "
			     "where the runtime collects garbage or calls a built-in function.",
	.classify = classify,
	.module = "[erlang]",
	.identify = beam_identify,
	.walk = ember_erlang_walk,
	.lists_returns = true,
	.reader = &beam_reader,
	.describe = describe,
};
