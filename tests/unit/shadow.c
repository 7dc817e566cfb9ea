#include "shadow.h"

#include <check.h>
#include <inttypes.h>
#include <sched.h>

#include "base/text.h"

/* The calls in progress, known by watching every instruction: it owes nothing to any table. */
struct shadow {
	struct {
		uint64_t return_address, stack_pointer;
	} calls[256];
	size_t depth;
	uint64_t previous[REGISTER_COUNT];
};

static void shadow_follow(struct shadow *shadow, const struct user_state *state)
{
	const uint64_t *now = state->registers, *before = shadow->previous;
	uint64_t link = 0;

#if defined(__x86_64__)
	unsigned word = state->is_32_bit ? 4 : 8;
	if (now[REGISTER_SP] == before[REGISTER_SP] - word)
		memcpy(&link, state->stack + (now[REGISTER_SP] - state->stack_start.v), word);
	/* musl's loader gives up its frames without returning from them. */
	while (shadow->depth && now[REGISTER_SP] >= shadow->calls[shadow->depth - 1].stack_pointer)
		shadow->depth--;
#else
	if (now[REGISTER_LR] == before[REGISTER_IP] + 4)
		link = now[REGISTER_LR];
#endif
	if (shadow->depth && now[REGISTER_IP] == shadow->calls[shadow->depth - 1].return_address &&
	    now[REGISTER_SP] >= shadow->calls[shadow->depth - 1].stack_pointer) {
		shadow->depth--;
	} else if (link - before[REGISTER_IP] - 2 < 7 && link != now[REGISTER_IP]) {
		shadow->calls[shadow->depth].return_address = link;
		shadow->calls[shadow->depth++].stack_pointer = before[REGISTER_SP];
	}
	memcpy(shadow->previous, now, sizeof(shadow->previous));
}

static bool shadow_agrees(const struct shadow *shadow, const struct walk *walk)
{
	if (walk->depth > shadow->depth + 1 || (!walk->cut && walk->depth != shadow->depth + 1))
		return false;
	for (size_t i = 1; i < walk->depth; i++)
		if (walk->frames[i].at.v + 1 != shadow->calls[shadow->depth - i].return_address)
			return false;
	return true;
}

/* The two take turns, and waking another CPU for each step takes several times as long. */
static void share_one_cpu(const struct tracee *tracee)
{
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	sched_setaffinity(tracee->pid, sizeof(here), &here);
}

double step_through(struct tracee *tracee)
{
	struct shadow shadow = {0};
	unsigned steps = 0, cut = 0;

	share_one_cpu(tracee);
	do {
		tracee_snapshot(tracee, 48 * KIB, steps % 2);
		shadow_follow(&shadow, &tracee->state);
		tracee_unwind(tracee);
		if (!shadow_agrees(&shadow, &tracee->walk))
			ck_abort_msg("%zu calls deep at %" PRIx64 ", but got %s", shadow.depth,
			             tracee->walk.frames[0].at.v, tracee_folded(tracee));
		cut += tracee->walk.cut != GAP_NONE;
		steps++;
	} while (tracee_step(tracee));
	ck_assert_uint_gt(steps, 100);
	return (double)cut / steps;
}

const char *step_into_handler(struct tracee *tracee)
{
	const char *folded = "";

	/* The signal is held up while we sleep, so step into its handler. */
	while (!text_ends_with(folded, ";handler;hot")) {
		ck_assert(strstr(folded, ";signalled") ? tracee_step(tracee)
		                                       : tracee_run(tracee, 300));
		tracee_snapshot(tracee, SNAPSHOT_STACK_BYTES, false);
		tracee_unwind(tracee);
		folded = tracee_folded(tracee);
	}
	return folded;
}
