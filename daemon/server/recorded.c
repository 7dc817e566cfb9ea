#include "server/recorded.h"

#include "analysis/events.h"
#include "profile/merge.h"
#include "profile/quality.h"

int recorded_prepare(struct exchange *exchange, enum profile_type type,
                     const struct wait_selector *waits, struct error *error)
{
	exchange->needs_sweep = type != PROFILE_CPU;
	return wait_selector_check(waits, type, error);
}

static void label_running(struct profile *cpu)
{
	size_t kept = 0;

	for (size_t i = 0; i < cpu->rows.count; i++) {
		struct row row = cpu->rows.items[i];
		struct labels labels = *profile_labels(cpu, row.labels);
		struct stack stack = profile_stack(cpu, row.stack);
		bool is_kernel =
			stack.depth &&
			profile_frame(cpu, stack.frames[stack.depth - 1])->kind == FRAME_KERNEL;
		/* An idle CPU is no thread. */
		if (!labels.value[LABEL_PID] && !stack_is_lost(cpu, row.stack))
			continue;
		labels.value[LABEL_STATE] = profile_add_string(
			cpu, thread_state_names[is_kernel ? STATE_KERNEL : STATE_USER]);
		row.labels = profile_add_labels(cpu, &labels);
		cpu->rows.items[kept++] = row;
	}
	cpu->rows.count = kept;
}

/* If [wall] recorded nothing for the query, wall time is built from off-CPU and CPU samples. */
static int query_wall(struct exchange *exchange, struct history_query query, struct profile **ret,
                      struct error *error)
{
	AUTO(profile_destroy) struct profile *cpu = NULL;

	TRY(exchange_query_history(exchange, &query, ret, error));
	for (size_t i = 0; i < (*ret)->rows.count; i++)
		if (profile_labels(*ret, (*ret)->rows.items[i].labels)->value[LABEL_PID])
			return 0;

	AUTO(profile_destroy) struct profile *kept = TAKE(*ret);
	AUTO_SPAN_LIST struct span_list passes =
		query.passes ? *query.passes : (struct span_list){0};
	if (query.passes)
		*query.passes = (struct span_list){0};
	query.type = PROFILE_OFFCPU;
	TRY(exchange_query_history(exchange, &query, ret, error));
	(*ret)->info.type = PROFILE_WALL;
	if (!profile_duration(*ret)) {
		profile_destroy(*ret);
		*ret = TAKE(kept);
		if (query.passes) {
			span_list_deinit(query.passes);
			*query.passes = passes;
			passes.items = NULL;
		}
		return 0;
	}
	query.type = PROFILE_CPU;
	query.passes = NULL;
	query.range = span_intersection(
		query.range, (struct span){(*ret)->covered.items[0].start,
	                                   (*ret)->covered.items[(*ret)->covered.count - 1].end});
	TRY(exchange_query_history(exchange, &query, &cpu, error));
	label_running(cpu);
	cpu->info.type = PROFILE_WALL;
	cpu->info.period = (*ret)->info.period;
	cpu->covered.count = 0;
	(*ret)->info.samples_idle_sparsely = true;
	return profile_merge(*ret, cpu, error);
}

int recorded_profile(struct exchange *exchange, struct history_query query,
                     struct wait_selector waits, bool without_idle, struct profile **ret,
                     struct error *error)
{
	enum profile_type type = query.type;

	if (type == PROFILE_LOCK) {
		query.type = PROFILE_OFFCPU;
		waits.unwanted_states |= ALL_STATES & ~(1U << STATE_LOCK);
	}
	TRY(type == PROFILE_WALL ? query_wall(exchange, query, ret, error)
	                         : exchange_query_history(exchange, &query, ret, error));
	(*ret)->info.type = type;
	if (without_idle && !waits.has_states && type != PROFILE_LOCK &&
	    profile_type_has_waits(type)) {
		waits.unwanted_states = 1U << STATE_IDLE;
		profile_add_note(*ret, "threads that waited for work are left out: --state idle "
		                       "shows them");
	}
	profile_select_waits(*ret, &waits);
	return 0;
}

/* Clips the coverage of a wider query's answer to `range`. */
static void narrow_coverage(struct profile *profile, struct span range)
{
	size_t kept = 0;

	profile->info.asked = range;
	for (size_t i = 0; i < profile->covered.count; i++) {
		struct span part = span_intersection(profile->covered.items[i], range);
		if (!span_is_empty(part))
			profile->covered.items[kept++] = part;
	}
	profile->covered.count = kept;
}

int recorded_stalls(struct exchange *exchange, struct span range, const struct selector *selector,
                    struct profile **ret, struct error *error)
{
	/* A stall is reported when it ends, which may be long after the range. */
	struct history_query query = {
		PROFILE_STALLS,           {range.start, INT64_MAX}, selector,
		.keep_times = true,       .keep_threads = true,     .keep_traces = true,
		.began_before = range.end};
	int status = exchange_query_history(exchange, &query, ret, error);

	if (status == -E2BIG)
		return fail(error, status,
		            "the range has too many stalls to list: ask for a shorter one, or for "
		            "fewer processes");
	TRY(status);
	narrow_coverage(*ret, range);
	return 0;
}

int recorded_events(struct exchange *exchange, struct span range, struct profile **ret,
                    struct error *error)
{
	/* Read all earlier events of all processes, to tell whether a build is new. */
	struct history_query query = {
		PROFILE_EVENTS, {0, range.end}, .keep_times = true, .keep_threads = true};

	TRY(exchange_query_history(exchange, &query, ret, error));
	narrow_coverage(*ret, range);
	return 0;
}

int recorded_add_events(struct exchange *exchange, struct profile *profile, struct error *error)
{
	AUTO(profile_destroy) struct profile *rows = NULL;

	TRY(recorded_events(exchange, profile->info.asked, &rows, error));
	events_add_rows(rows, profile);
	return 0;
}
