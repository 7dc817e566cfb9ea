/* The JIT of Erlang/OTP, as `+JPperf true` names its code. */
#include "base/text.h"
#include "runtime/runtime.h"

/* Each Erlang process has a stack of its own, and the scheduler's loop runs between them. */
static bool describe(const struct generated_code *code, struct code_description *description)
{
	const char *name = code->name + (*code->name == '$');

	if (!text_starts_with(name, "erts_beamasm:normal_exit/") &&
	    !text_equal(name, "global::process_main"))
		return false;
	description->rule = (struct unwind_rule){UNWIND_ROOT};
	return true;
}

const struct runtime erlang_runtime = {
	"Erlang",
	.files = "beam.smp beam.*.smp",
	/* Its JIT has no loop. This is the emulator's, before OTP 24 or without the JIT. */
	.own_loops = "process_main",
	.gap = GAP_RUNTIME_OPTION,
	.frames_fix = "Use a build of Erlang/OTP 24 or later that has the JIT, and start "
		      "erl with +JPperf true.",
	.map_fix = "Start erl with +JPperf true, on its command line or in ERL_FLAGS.",
	.frame_pointer_fix = "Start erl with +JPperf true, if it lacks that. Even so, a stack ends "
			     "where the runtime collects garbage or calls a built-in function.",
	.describe = describe,
};
