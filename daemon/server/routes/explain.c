/* The explain route: gathers the evidence for a range, or first searches for unusual ranges. */
#include "analysis/explain/explain.h"

#include "analysis/explain/moments.h"
#include "base/json.h"
#include "ember/recorder.h"
#include "report/summary.h"
#include "server/recorded.h"
#include "server/routes/profile_answer.h"
#include "server/symbols.h"

#define SHORTEST_RANGE SECOND
#define MOST_STEPS 1440
#define MOST_MOMENTS 10
#define MAX_ROW_BYTES (128 * MIB)

struct explain_route_options {
	struct history_request asked;
	struct explain_request request;
	struct span baseline;
};

static int begin(struct exchange *exchange, void *untyped, struct error *error)
{
	struct explain_route_options *options = untyped;
	struct span *range = &options->asked.span;

	exchange->needs_sweep = true;
	if (explain_searches(&options->asked.range, &options->request) &&
	    !options->asked.range.last)
		range->start = range->end - DAY;
	range->end = MIN(range->end, exchange->arrived);
	if (range->end - range->start < SHORTEST_RANGE)
		return fail(
			error, -EINVAL,
			"the range has too few samples to compare: give one of a second or more");
	options->baseline = (struct span){MAX(2 * range->start - range->end, 0), range->start};
	if (options->request.baseline && range_parse(options->request.baseline, exchange->arrived,
	                                             &options->baseline, error) < 0)
		return fail(error, -EINVAL, "baseline: %s", error->message);
	return 0;
}

static int query_steps(struct exchange *exchange, enum profile_type type, struct span range,
                       const struct selector *selector, int64_t step, struct profile **ret,
                       struct error *error)
{
	struct history_query query = {type,
	                              range,
	                              selector,
	                              .keep_times = true,
	                              .step = step,
	                              .omit_stacks = true,
	                              .max_bytes = MAX_ROW_BYTES};

	return exchange_query_history(exchange, &query, ret, error);
}

static int gather_side(struct exchange *exchange, struct evidence *evidence, enum side side,
                       struct error *error)
{
	struct span range = evidence->ranges[side];
	const struct selector *selector = evidence->selector;
	const struct {
		enum profile_type type;
		struct profile **profile;
	} summed[] = {{PROFILE_CPU, &evidence->cpu[side]},
	              {PROFILE_OFFCPU, &evidence->waits[side]},
	              {PROFILE_RSS, &evidence->growth[side]}};

	for (size_t i = 0; i < ARRAY_LENGTH(summed); i++) {
		TRY(exchange_query_history(exchange,
		                           &(struct history_query){summed[i].type, range, selector},
		                           summed[i].profile, error));
		server_add_symbols(exchange->server, summed[i].profile, false);
	}
	if (profile_duration(evidence->cpu[side]) == 0)
		return fail(error, -ERANGE, "the history holds nothing of %s: %s",
		            format_span(range).text,
		            side == BEFORE ? "give a --baseline that was sampled, or a later range"
		                           : "see emberctl timeline for what it covers");
	TRY(recorded_stalls(exchange, range, selector, &evidence->stalls[side], error));
	server_add_symbols(exchange->server, &evidence->stalls[side], false);
	/* Resident sizes are per process, with no tid or CPU, and dated at their step's start. */
	struct selector processes = *selector;
	processes.tids.count = processes.cpus.count = 0;
	range.start -= side == BEFORE ? range.start % RESIDENT_STEP : 0;
	return query_steps(exchange, PROFILE_RESIDENT, range, &processes, 0,
	                   &evidence->resident[side], error);
}

static int explain_range(struct exchange *exchange, struct span range, struct span baseline,
                         const struct selector *selector, json_t **ret, struct error *error)
{
	AUTO_EVIDENCE struct evidence evidence = {{baseline, range}, selector};

	TRY(gather_side(exchange, &evidence, AFTER, error));
	TRY(gather_side(exchange, &evidence, BEFORE, error));
	evidence.step = roundup(profile_duration(evidence.cpu[BEFORE]) / BASELINE_STEPS + 1,
	                        MAX(evidence.cpu[BEFORE]->info.resolution, MILLISECOND));
	TRY(query_steps(exchange, PROFILE_CPU, baseline, selector, evidence.step,
	                &evidence.cpu_steps, error));
	TRY(query_steps(exchange, PROFILE_OFFCPU, baseline, selector, evidence.step,
	                &evidence.wait_steps, error));
	TRY(recorded_events(exchange, span_union(range, baseline), &evidence.events, error));
	server_add_symbols(exchange->server, &evidence.events, false);
	*ret = explain(&evidence);
	return 0;
}

static int64_t step_for(struct span range, int64_t least)
{
	static const int64_t steps[] = {5 * SECOND, 10 * SECOND, 30 * SECOND,
	                                MINUTE,     5 * MINUTE,  30 * MINUTE};

	least = MAX(least, (range.end - range.start) / MOST_STEPS);
	for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
		if (steps[i] >= least)
			return steps[i];
	return roundup(least, HOUR);
}

/* Picks the finest step that history and memory allow. Leaves the CPU rows in the exchange. */
static int choose_steps(struct exchange *exchange, const struct history_request *asked,
                        struct moments *moments, struct error *error)
{
	json_auto_t *held = history_status(exchange->server->history);

	moments->whole = (struct span){
		MAX(asked->span.start,
	            (int64_t)(json_number_value(json_object_get(held, "from")) * SECOND)),
		asked->span.end};
	for (int64_t least = 0;;) {
		moments->step = step_for(moments->whole, least);
		profile_destroy(TAKE(exchange->profile));
		int status = query_steps(exchange, PROFILE_CPU, moments->whole, &asked->selector,
		                         moments->step, &exchange->profile, error);
		if (status == -E2BIG && moments->step < HOUR)
			least = moments->step + 1;
		else if (status == 0 && exchange->profile->info.resolution > moments->step)
			least = exchange->profile->info.resolution;
		else
			return status;
	}
}

static int find_moments(struct exchange *exchange, const struct history_request *asked,
                        struct moments *moments, struct error *error)
{
	static const enum profile_type others[] = {PROFILE_OFFCPU, PROFILE_RESIDENT};
	AUTO(profile_destroy) struct profile *rows = NULL;

	TRY(choose_steps(exchange, asked, moments, error));
	moments_add_steps(moments, exchange->profile);
	for (size_t i = 0; i < ARRAY_LENGTH(others); i++) {
		TRY(query_steps(exchange, others[i], moments->whole, &asked->selector,
		                moments->step, &rows, error));
		moments_add_steps(moments, rows);
		profile_destroy(TAKE(rows));
	}
	if (recorded_stalls(exchange, moments->whole, &asked->selector, &rows, error) == 0)
		moments_add_stalls(moments, rows);
	else
		profile_add_note(exchange->profile,
		                 "there are too many stalls to search them one by one: search a "
		                 "shorter time, or fewer processes");
	profile_destroy(TAKE(rows));
	TRY(recorded_events(exchange, moments->whole, &rows, error));
	moments_add_events(moments, rows, &asked->selector);
	moments_choose(moments, MOST_MOMENTS);
	return 0;
}

/* The first finding of each moment that has one. */
static int explain_moments(struct exchange *exchange, const struct selector *selector,
                           const struct moments *moments, json_t *findings, struct error *error)
{
	for (size_t i = 0; i < moments->all.count && json_array_size(findings) < MOST_FINDINGS;
	     i++) {
		struct span range = moments->all.items[i].range;
		json_auto_t *answer = NULL;
		int status = -ERANGE;
		if (moments_have_baseline(moments, range.start))
			status = explain_range(
				exchange, range,
				(struct span){2 * range.start - range.end, range.start}, selector,
				&answer, error);
		/* With no baseline, compare it with itself: only events then show. */
		if (status == -ERANGE)
			status = explain_range(exchange, range, range, selector, &answer, error);
		if (status != -ERANGE)
			TRY(status);
		json_t *first = json_array_get(json_object_get(answer, "findings"), 0);
		if (!first)
			continue;
		json_object_update_new(first,
		                       json_pack("{s:o,s:o,s:s}", "from", json_time(range.start),
		                                 "to", json_time(range.end), "range",
		                                 format_range_word(range).text));
		json_array_append(findings, first);
	}
	return 0;
}

static int search(struct exchange *exchange, const struct history_request *asked,
                  struct error *error)
{
	struct moments moments = {0};
	json_auto_t *findings = json_array();
	int status =
		find_moments(exchange, asked, &moments, error)
			?: explain_moments(exchange, &asked->selector, &moments, findings, error);

	free(moments.all.items);
	TRY(status);
	struct short_text searched =
		format_duration(profile_duration(exchange->profile) / SECOND * SECOND);
	AUTO_FREE char *summary =
		moments.has_rows
			? format_text("Nothing was unusual in %s of history, in steps of %s. A "
	                              "shorter or smaller change "
	                              "shows only if you name its range.",
	                              searched.text, format_duration(moments.step).text)
			: format_text("Nothing that is selected ran or waited in %s of history.",
	                              searched.text);
	exchange->json = json_pack("{s:o,s:o,s:o,s:O,s:s*,s:o}", "from",
	                           json_time(asked->span.start), "to", json_time(asked->span.end),
	                           "step_seconds", json_seconds(moments.step), "findings", findings,
	                           "summary", json_array_size(findings) ? NULL : summary, "notes",
	                           summary_notes(exchange->profile));
	return 0;
}

static int answer(struct exchange *exchange, void *untyped, struct error *error)
{
	const struct explain_route_options *options = untyped;

	json_decref(TAKE(exchange->json));
	if (explain_searches(&options->asked.range, &options->request))
		TRY(search(exchange, &options->asked, error));
	else
		TRY(explain_range(exchange, options->asked.span, options->baseline,
		                  &options->asked.selector, &exchange->json, error));
	if (exchange->is_stale)
		json_array_append_new(json_object_get(exchange->json, "notes"),
		                      json_string(STALE_NOTE));
	return 0;
}

const struct route explain_route = {
	"/v1/explain",
	.needs_history = true,
	.options_size = sizeof(struct explain_route_options),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			{&explain_options, offsetof(struct explain_route_options, request)},
			{0},
		},
	.begin = begin,
	.flushes = true,
	.answer = answer,
};
