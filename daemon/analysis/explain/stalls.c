/* Single long waits and runs, which can hurt without moving any total. */
#include "analysis/stalls.h"

#include <math.h>

#include "analysis/explain/culprit.h"
#include "analysis/explain/inquiry.h"
#include "ember/recorder.h"
#include "profile/known_frames.h"

#define LEAST_FACTOR 3
/* In CPUs. A program that did less than this before is not serving anyone. */
#define LEAST_ACTIVITY 0.005

/* In threads. A program that waited more than this in the baseline waits as a matter of course. */
#define HABITUAL_WAITING 0.25
#define FEWEST_AMONG_HABITS 10

struct stall_sum {
	double total, longest, count;
};

struct search {
	struct inquiry *inquiry;
	struct stall_list stalls[SIDES];
	uint32_t *programs[SIDES];
	struct suspects suspects;
};

static double time_within(const struct search *search, enum side side, const struct stall *stall)
{
	struct span part = span_intersection(stall->time, search->inquiry->evidence->ranges[side]);

	return span_is_empty(part) ? 0 : (double)(part.end - part.start);
}

/*
 * Stalls that delay nobody: kernel threads and emberd's own are meant to wait for disks, and a JIT
 * compiler's threads are meant to run for long.
 */
static bool is_background(const struct profile *profile, const struct stall *stall)
{
	struct stack stack = profile_stack(profile, stall->stack);

	for (size_t i = 0; i < stack.depth && stall->state == ON_CPU; i++)
		if (known_frame_find(PLACE_BACKGROUND,
		                     profile_string(profile, profile_frame(profile, stack.frames[i])
		                                                     ->name)) != NO_KNOWN_FRAME)
			return true;
	return !stack.depth || profile_frame(profile, stack.frames[0])->kind == FRAME_KERNEL ||
	       text_starts_with(
		       profile_string(profile,
	                              profile_labels(profile, stall->labels)->value[LABEL_COMM]),
		       "emberd");
}

static bool is_unusual(const struct inquiry *inquiry, const struct program *program, int state,
                       const struct stall_sum sums[SIDES])
{
	const struct stall_sum *before = &sums[BEFORE], *after = &sums[AFTER];
	double scale = scale_of(inquiry->evidence->stalls);
	bool was_active = program->time[ON_CPU].before > LEAST_ACTIVITY * inquiry->duration;

	/*
	 * Skip the run queue, which has its own finding, and programs that were not active before,
	 * since a short command is one long run.
	 */
	if (state == STATE_RUNNABLE || scale == 0 ||
	    (!inquiry->is_selected && !(state == STATE_LOCK ? program->was_present : was_active)))
		return false;
	/*
	 * If a program always waits for peers or timers, only some of those waits are recorded, so
	 * a few new ones prove nothing.
	 */
	if (state_weight(state) < 1 &&
	    program->time[state].before > HABITUAL_WAITING * inquiry->duration &&
	    (before->count > 0 || after->count < FEWEST_AMONG_HABITS))
		return false;
	return after->total > LEAST_FACTOR * before->total * fmax(scale, 1) + LEAST_STALLED &&
	       (after->longest > fmax(2 * before->longest, LEAST_STALLED) ||
	        after->count > LEAST_FACTOR * before->count * scale + 5);
}

static void add_finding(struct search *search, uint32_t id, int state,
                        const struct stall_sum sums[SIDES])
{
	struct inquiry *inquiry = search->inquiry;
	const struct stall_sum *after = &sums[AFTER];
	const struct profile *profile = inquiry->evidence->stalls[AFTER];

	suspects_clear(&search->suspects);
	for (size_t i = 0; i < search->stalls[AFTER].count; i++) {
		const struct stall *stall = &search->stalls[AFTER].items[i];
		if (search->programs[AFTER][stall->labels] == id && (int)stall->state == state)
			suspects_add(&search->suspects, profile, false,
			             profile_stack(profile, stall->stack),
			             time_within(search, AFTER, stall), 1);
	}

	struct culprit culprit = suspects_name(&search->suspects, state != ON_CPU);
	double excess = (after->total - sums[BEFORE].total) / inquiry->duration;
	AUTO_FREE char *name = program_name(inquiry, id);
	AUTO_FREE char *place = culprit_words(culprit);
	AUTO_FREE char *options = format_text(
		"--state %s --stacks", state == ON_CPU ? "running" : thread_state_names[state]);
	AUTO_FREE char *times = after->count > 1 ? format_text("%s times for up to",
	                                                       format_count(after->count).text)
	                                         : copy_text("once for");
	AUTO_FREE char *before =
		sums[BEFORE].count > 0
			? format_text("%s of up to %s", format_count(sums[BEFORE].count).text,
	                              format_waited(sums[BEFORE].longest).text)
			: copy_text("no such stall");
	char *aside = format_text("stalled %s %s %s%s", times, format_waited(after->longest).text,
	                          state_words(state), place);
	/* Every client of a stalled server stalls with it, and has to rank below it. */
	double size = state == STATE_NETWORK
	                      ? state_weight(state) / 4 *
	                                fmin(excess, 2 * after->longest / inquiry->duration)
	                      : state_weight(state) * fmin(excess, 1);

	VECTOR_PUSH(inquiry->findings,
	            (struct finding){FINDING_STALL, id, state, size, excess,
	                             format_text("%s %s, against %s before.", name, aside, before),
	                             culprit_function(culprit),
	                             command_for(inquiry, id, "stalls", options), aside});
}

void find_stalls(struct inquiry *inquiry)
{
	/* Excluding any state makes stalls_find() also keep waits that span the whole range. */
	struct stalls_request all = {SHORTEST_STALL, 1U << STATE_IDLE};
	struct search search = {inquiry};

	for (int side = 0; side < SIDES; side++) {
		search.stalls[side] = stalls_find(inquiry->evidence->stalls[side], &all);
		search.programs[side] = programs_of(inquiry, inquiry->evidence->stalls[side]);
	}

	AUTO_FREE struct stall_sum(*sums)[STATE_COUNT][SIDES] =
		allocate(inquiry->programs.count + 1, sizeof(*sums));
	for (int side = 0; side < SIDES; side++) {
		for (size_t i = 0; i < search.stalls[side].count; i++) {
			const struct stall *stall = &search.stalls[side].items[i];
			struct stall_sum *sum =
				&sums[search.programs[side][stall->labels]][stall->state][side];
			double time = time_within(&search, side, stall);
			if (time < SHORTEST_STALL ||
			    is_background(inquiry->evidence->stalls[side], stall))
				continue;
			*sum = (struct stall_sum){sum->total + time, fmax(sum->longest, time),
			                          sum->count + 1};
		}
	}
	for (uint32_t id = 0; id < inquiry->programs.count; id++)
		for (int state = 0; state < STATE_COUNT; state++)
			if (is_unusual(inquiry, &inquiry->programs.items[id], state,
			               sums[id][state]))
				add_finding(&search, id, state, sums[id][state]);
	for (int side = 0; side < SIDES; side++) {
		free(search.stalls[side].items);
		free(search.programs[side]);
	}
	suspects_deinit(&search.suspects);
}
