#include "report/timeline.h"
#include "ember/recorder.h"
#include "model/budget.h"
#include "profile/filter.h"
#include "server/recorded.h"
#include "server/routes/profile_answer.h"

#define MAX_ROW_BYTES (128 * MIB)

struct timeline_request {
	struct history_request asked;
	struct timeline_options timeline;
};

static int begin(struct exchange *exchange, void *untyped, struct error *error)
{
	struct timeline_request *request = untyped;
	struct span *range = &request->asked.span;

	range->end = MIN(range->end, exchange->arrived);
	TRY(recorded_prepare(exchange, request->asked.type, &request->asked.waits, error));
	if (request->asked.type == PROFILE_RSS)
		range->start -= range->start % RESIDENT_STEP;
	return timeline_settle(&request->timeline, request->asked.type, *range, error);
}

static int ask(struct exchange *exchange, const struct timeline_request *request,
               struct history_query query, struct error *error)
{
	profile_destroy(TAKE(exchange->profile));
	free(TAKE(query.passes->items));
	int status = recorded_profile(exchange, query, request->asked.waits, true,
	                              &exchange->profile, error);
	if (status == -E2BIG)
		return fail(
			error, status,
			"the timeline has too many processes for so many buckets: give a longer "
			"step, a shorter range or a selector%s",
			exchange->is_short_of_memory ? ", or " RAISE_THE_CEILING : "");
	return status;
}

static int answer(struct exchange *exchange, void *untyped, struct error *error)
{
	struct timeline_request *request = untyped;
	AUTO_SPAN_LIST struct span_list passes = {0};
	struct history_query query = {
		request->asked.type == PROFILE_RSS ? PROFILE_RESIDENT : request->asked.type,
		request->asked.span,
		&request->asked.selector,
		.keep_times = true,
		.step = roundup(request->timeline.step, MILLISECOND),
		.omit_stacks = !timeline_needs_stacks(&request->timeline, request->asked.type,
	                                              &request->asked.waits),
		.passes = &passes,
		.max_bytes = MAX_ROW_BYTES,
	};

	TRY(ask(exchange, request, query, error));
	/* Buckets that cut across rolled-up steps would show a pattern that was never there. */
	int64_t resolution = MAX(exchange->profile->info.resolution, MILLISECOND);
	if (query.step % resolution) {
		query.step = roundup(query.step, resolution);
		TRY(ask(exchange, request, query, error));
		profile_format_note(exchange->profile,
		                    "the step was raised to %s, since samples of "
		                    "this age are kept in steps of %s",
		                    format_duration(query.step).text,
		                    format_duration(resolution).text);
	}
	if (request->timeline.focus.text) {
		AUTO(profile_destroy) struct profile *whole = exchange->profile;
		exchange->profile =
			profile_filter(whole, &(struct filter){request->timeline.focus});
	}
	request->timeline.step = query.step;
	answer_note_staleness(exchange);
	timeline_write(exchange->profile, &passes, &request->timeline,
	               exchange_stream(exchange, "application/json", false));
	return 0;
}

const struct route timeline_route = {
	"/v1/timeline",
	.needs_history = true,
	.options_size = sizeof(struct timeline_request),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			HISTORY_TYPE_OPTIONS,
			{&timeline_options_group, offsetof(struct timeline_request, timeline)},
			{0},
		},
	.begin = begin,
	.flushes = true,
	.answer = answer,
};
