#include "runtime/advice.h"

#include "base/text.h"
#include "runtime/runtime.h"

static const struct advice advice[] = {
#define X(id, bit, ...) {ADVICE_##id, __VA_ARGS__},
	ADVICE(X)
#undef X
};

static const char *fix_for(const struct runtime *runtime, enum gap_reason gap)
{
	if (gap == GAP_JIT_NO_MAP || gap == GAP_JIT_NOT_IN_MAP)
		return runtime->map_fix;
	if (gap == GAP_JIT_NO_FRAME_POINTER)
		return runtime->frame_pointer_fix ?: runtime->frames_fix;
	if (gap == GAP_RETURN_UNMAPPED)
		return runtime->frame_pointer_fix;
	return gap_class(gap) == GAP_CLASS_MISSING && gap != GAP_RUNTIME_REFUSED &&
	                       gap != GAP_FRAMES_IN_HEAP
	               ? runtime->frames_fix
	               : NULL;
}

static struct runtime_advice find(const char *marker, uint32_t bits, enum gap_reason gap)
{
	for (size_t number = 1; number < RUNTIME_COUNT; number++) {
		const struct runtime *runtime = runtimes[number];
		if (*marker ? text_equal(marker, missing_frames_marker(runtime->name).text)
		            : number == advice_runtime(bits))
			return (struct runtime_advice){runtime->name, fix_for(runtime, gap)};
	}
	return (struct runtime_advice){0};
}

const struct advisor runtime_advisor = {advice, ARRAY_LENGTH(advice), find};
