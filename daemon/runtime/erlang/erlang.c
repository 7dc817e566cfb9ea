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

const struct runtime erlang_runtime = {.describe = describe};
