/*
 * CPython, and the trampolines of `-X perf`. Its frames are off the native stack and soon reused,
 * so BPF lists them at the sample, and their code objects are read later for names.
 */
#include "base/text.h"
#include "runtime/advice.h"
#include "runtime/python/python.bpf.h"
#include "runtime/python/python_code.h"
#include "runtime/python/python_version.h"

#define TRAMPOLINE_PREFIX "py::"

#if defined(__x86_64__)
/*
 * There are two trampolines, and each may open with a four-byte landing pad:
 *   sub $8,%rsp; call *%rcx; add $8,%rsp; ret            (11 bytes)
 *   push %rbp; mov %rsp,%rbp; call *%rcx; pop %rbp; ret  (8 bytes)
 */
static struct unwind_rule trampoline_rule(const struct generated_code *code)
{
	bool saves_frame_pointer = code->size == 8 || code->size == 12;
	uint64_t landing_pad = code->size == 12 || code->size == 15 ? 4 : 0;

	if (code->offset <= landing_pad || code->offset == code->size - 1)
		return unwind_rule_fixed_frame(0);
	struct unwind_rule rule = unwind_rule_fixed_frame(8);
	if (saves_frame_pointer)
		unwind_rule_save(&rule, SLOT_FP, -16);
	return rule;
}
#else
static struct unwind_rule trampoline_rule(const struct generated_code *code)
{
	bool has_frame = code->offset > 0 && code->offset < code->size - 4;

	return unwind_rule_fixed_frame(has_frame ? 16 : 0);
}
#endif

/* "py::Cart.total:/srv/cart.py" becomes "Cart.total (cart.py)". */
static bool describe(const struct generated_code *code, struct code_description *description)
{
	if (!text_starts_with(code->name, TRAMPOLINE_PREFIX))
		return false;
	const char *function = code->name + strlen(TRAMPOLINE_PREFIX);
	int length = strcspn(function, ":");
	const char *file = function + length + (function[length] == ':');

	snprintf(description->file, sizeof(description->file), "%s", file);
	snprintf(description->name, sizeof(description->name), "%.*s (%s)", length, function,
	         text_basename(file));
	description->rule = trampoline_rule(code);
	description->role = ROLE_TRAMPOLINE;
	return true;
}

/* Before 3.11, each call from Python to Python passes through some of these. */
static enum code_role classify(const char *function, struct unwind_rule *rule)
{
	return STARTS_WITH_ANY(function, "_PyFunction_Vectorcall", "_PyEval_Vector",
	                       "function_code_fastcall", "_PyEval_EvalCode", "PyObject_Vectorcall",
	                       "_PyObject_Vectorcall") ||
	                       text_equal(function, "method_vectorcall")
	               ? ROLE_CALL
	               : ROLE_PLAIN;
}

const struct runtime python_runtime = {
	"Python",
	.files = "python3* libpython3*",
	.loops = "_PyEval_EvalFrameDefault*",
	.entries = "PyEval_EvalCode",
	.gap = GAP_RUNTIME_UNREAD,
	.frames_fix = "A few such samples are normal: the interpreter was being entered or left.",
	.classify = classify,
	.module = "[python]",
	.identify = python_identify,
	.walk = ember_python_walk,
	.summarise = python_summarise,
	.name_frame = python_name_frame,
	.describe = describe,
	.version_advice = ADVICE_PYTHON_VERSION,
	.sampler_advice = ADVICE_PYTHON_SAMPLER,
};
