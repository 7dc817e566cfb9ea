#include "analysis/stalls.h"

#include "analysis/occurrences.h"
#include "ember/recorder.h"
#include "profile/quality.h"
#include "profile/range.h"
#include "profile/row_labels.h"

const struct option_group stalls_options = {
	"Which stalls",
	(const struct option_spec[]){
		{"min", "min-block", .argument = "D",
                 .help = "only those of at least this long, from 50ms up", .initial = "50ms",
                 .min = SHORTEST_STALL, FIELD(option_duration, stalls_request, shortest)},
		{"state", .argument = "LIST",
                 .help = "only these states, such as running,lock or '!sleeping'",
                 FIELD(option_states, stalls_request, unwanted_states)},
		{"limit", .argument = "N", .help = "the N longest; a table has 30 by default",
                 .initial = "1000", .min = 1, .max = 10000,
                 FIELD(option_integer, stalls_request, limit)},
		{0},
	},
};

/* A run and a wait of one thread are never the same stall. */
static int by_thread_and_kind(const struct stall *one, const struct stall *other)
{
	return COMPARE(one->tid, other->tid)
	               ?: COMPARE(one->state == STATE_USER, other->state == STATE_USER);
}

static int by_thread_and_start(const void *left, const void *right)
{
	const struct stall *one = left, *other = right;

	return by_thread_and_kind(one, other) ?: COMPARE(one->time.start, other->time.start);
}

static int longest_first(const void *left, const void *right)
{
	const struct stall *one = left, *other = right;

	return COMPARE(other->time.end - other->time.start, one->time.end - one->time.start)
	               ?: COMPARE(one->time.start, other->time.start);
}

/* An ongoing stall is reported again each time its length doubles. Keep only its last report. */
static void keep_last_reports(struct stall_list *list)
{
	size_t kept = 0;

	sort_array(list->items, list->count, sizeof(*list->items), by_thread_and_start);
	for (const struct stall *next = list->items; next < VECTOR_END(*list); next++) {
		struct stall *last = kept ? &list->items[kept - 1] : NULL;
		if (!last || by_thread_and_kind(last, next) != 0 ||
		    next->time.start - last->time.start > SHORTEST_STALL / 2)
			list->items[kept++] = *next;
		else if (next->has_ended || (!last->has_ended && next->time.end > last->time.end))
			*last = *next;
	}
	list->count = kept;
}

/* A thread that slept or waited for the network all through the range is idle, not stalled. */
static bool is_at_rest(const struct stall *stall, struct span range)
{
	return (stall->state == STATE_SLEEPING || stall->state == STATE_NETWORK) &&
	       stall->time.start < range.start &&
	       (!stall->has_ended || stall->time.end >= range.end);
}

struct stall_list stalls_find(const struct profile *reports, const struct stalls_request *request)
{
	struct stall_list list = {0};
	size_t kept = 0;

	for (const struct row *row = reports->rows.items; row < VECTOR_END(reports->rows); row++) {
		const struct labels *labels = profile_labels(reports, row->labels);
		if (labels->value[LABEL_PID] && !stack_is_lost(reports, row->stack))
			VECTOR_PUSH(list,
			            (struct stall){{row->time - (int64_t)row->weight, row->time},
			                           row->stack,
			                           row->labels,
			                           labels->value[LABEL_TID],
			                           labels_state(reports, labels) ?: STATE_USER,
			                           row->count > 0,
			                           row});
	}
	keep_last_reports(&list);
	for (const struct stall *stall = list.items; stall < VECTOR_END(list); stall++)
		if (stall->time.end - stall->time.start >= request->shortest &&
		    (request->unwanted_states ? !(request->unwanted_states & 1U << stall->state)
		                              : !is_at_rest(stall, reports->info.asked)))
			list.items[kept++] = *stall;
	list.count = kept;
	sort_array(list.items, list.count, sizeof(*list.items), longest_first);
	return list;
}

json_t *stalls_json(struct profile *reports, const struct stalls_request *request)
{
	struct stall_list stalls = stalls_find(reports, request);
	AUTO_OWN_FRAMES struct own_frames own = own_frames_of(reports);
	json_t *list = json_array();

	for (const struct stall *stall = stalls.items;
	     stall < stalls.items + MIN(stalls.count, (size_t)request->limit); stall++) {
		json_t *object = describe_occurrence(&own, stall->time.start, stall->labels,
		                                     profile_stack(reports, stall->stack));
		json_object_update_new(
			object,
			json_pack("{s:o,s:s,s:b}", "seconds",
		                  json_seconds(stall->time.end - stall->time.start), "state",
		                  stall->state == STATE_USER ? "running"
		                                             : thread_state_names[stall->state],
		                  "ended", stall->has_ended));
		AUTO_FREE char *trace = row_label(reports, stall->row, TRACE_ID_KEY);
		if (trace)
			json_object_set_new(object, TRACE_ID_KEY, json_string(trace));
		json_array_append_new(list, object);
	}
	free(stalls.items);
	return describe_occurrences(reports, "stalls", list, stalls.count);
}
