/* Finds programs that were killed, crashed, or started with a new build. */
#include "analysis/events.h"

#include "analysis/explain/culprit.h"
#include "analysis/explain/inquiry.h"

/* Kills and crashes rank above any wait. A new build is harmless, but may explain trouble. */
static const double sizes[EVENT_KIND_COUNT] = {
	[EVENT_OOM_KILL] = 20, [EVENT_CRASH] = 10, [EVENT_NEW_BUILD] = 0.001};

struct event_sum {
	double count[SIDES];
	const struct recorded_event *last;
};

static char *describe(const struct profile *profile, const struct recorded_event *event,
                      const char *place)
{
	if (event->kind == EVENT_OOM_KILL)
		return format_text("was killed for lack of memory (OOM) at %s resident",
		                   format_size(event->resident).text);
	if (event->kind == EVENT_CRASH)
		return format_text("crashed with %s%s", event->signal, place);
	return format_text("started with the new build %.12s",
	                   profile_string(profile, event->program.build_id));
}

static void add_finding(struct inquiry *inquiry, uint32_t id, const struct event_sum *sum)
{
	const struct profile *profile = inquiry->evidence->events;
	const struct recorded_event *event = sum->last;
	AUTO_SUSPECTS struct suspects suspects = {0};

	if (event->kind == EVENT_CRASH)
		suspects_add(&suspects, profile, false, event->stack, 1, 1);

	struct culprit culprit = suspects_name(&suspects, false);
	AUTO_FREE char *name = program_name(inquiry, id);
	AUTO_FREE char *place = culprit_words(culprit);
	AUTO_FREE char *times =
		sum->count[AFTER] > 1
			? format_text(", %s times", format_count(sum->count[AFTER]).text)
			: copy_text("");
	char *aside = describe(profile, event, place);
	VECTOR_PUSH(inquiry->findings,
	            (struct finding){FINDING_EVENT, id, .size = sizes[event->kind],
	                             .summary = format_text("%s %s%s.", name, aside, times),
	                             culprit_function(culprit),
	                             command_for(inquiry, id, "events", "--stacks"), aside,
	                             .event = event_kind_names[event->kind]});
}

void find_events(struct inquiry *inquiry)
{
	const struct evidence *evidence = inquiry->evidence;
	struct event_list events = events_find(evidence->events, evidence->selector, 0);
	AUTO_FREE uint32_t *programs = programs_of(inquiry, evidence->events);
	AUTO_FREE struct event_sum(*sums)[EVENT_KIND_COUNT] =
		allocate(inquiry->programs.count + 1, sizeof(*sums));

	for (const struct recorded_event *event = events.items; event < VECTOR_END(events);
	     event++) {
		if (programs[event->labels] == NO_PROGRAM)
			continue;
		struct event_sum *sum = &sums[programs[event->labels]][event->kind];
		sum->count[BEFORE] += span_holds(evidence->ranges[BEFORE], event->time);
		if (span_holds(evidence->ranges[AFTER], event->time))
			*sum = (struct event_sum){{sum->count[BEFORE], sum->count[AFTER] + 1},
			                          event};
	}
	for (uint32_t id = 0; id < inquiry->programs.count; id++) {
		for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
			const struct event_sum *sum = &sums[id][kind];
			/*
			 * Skip a program that did this about as often in the baseline, unless the
			 * user selected it.
			 */
			bool is_habit = sum->count[BEFORE] > 2 &&
			                sum->count[AFTER] <
			                        2 * sum->count[BEFORE] * scale_of(evidence->cpu);
			if (sum->last && sizes[kind] > 0 && (!is_habit || inquiry->is_selected))
				add_finding(inquiry, id, sum);
		}
	}
	free(events.items);
}
