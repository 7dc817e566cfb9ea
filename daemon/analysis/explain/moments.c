#include "analysis/explain/moments.h"

#include <math.h>

#include "analysis/events.h"
#include "analysis/explain/inquiry.h"
#include "analysis/stalls.h"
#include "ember/recorder.h"

/* A step is compared with the highest of this many before it, so that periodic load is no jump. */
#define STEPS_BACK 6
#define LONGEST_MOMENT 10
/* In CPUs or threads. Lower than a finding's threshold, since each moment is checked again. */
#define LEAST_JUMP 0.1

static size_t step_count(const struct moments *moments)
{
	return howmany(moments->whole.end, moments->step) - moments->whole.start / moments->step;
}

static struct moment moment_at(const struct moments *moments, int64_t first, int64_t count,
                               double size)
{
	struct span range = {first * moments->step, (first + count) * moments->step};

	return (struct moment){span_intersection(range, moments->whole), size};
}

bool moments_have_baseline(const struct moments *moments, int64_t start)
{
	return start > moments->whole.start + moments->step / 2;
}

static void add_moment(struct moments *moments, int64_t first, int64_t count, double size)
{
	if (moments_have_baseline(moments, first * moments->step))
		VECTOR_PUSH(moments->all, moment_at(moments, first, count, size));
}

static void add_jumps(struct moments *moments, const float *values, double weight, bool is_level)
{
	size_t count = step_count(moments);

	for (size_t i = 1; i < count; i++) {
		double usual = 0;
		for (size_t back = 1; back <= MIN(i, STEPS_BACK) && values[i] > LEAST_JUMP; back++)
			usual = fmax(usual, values[i - back]);
		double jump = values[i] - usual, peak = jump;
		size_t length = 1;
		if (jump < LEAST_JUMP || (!is_level && values[i] < LEAST_CPU_FACTOR * usual))
			continue;
		for (; i + length < count && length < LONGEST_MOMENT && length < i &&
		       values[i + length] - usual > peak / 2;
		     length++) {
			if (is_level && values[i + length] <= values[i + length - 1])
				break;
			peak = fmax(peak, values[i + length] - usual);
		}
		add_moment(moments, moments->whole.start / moments->step + (int64_t)i,
		           (int64_t)length, weight * discount_crowd(peak) * sqrt((double)length));
		i += length - 1;
	}
}

struct series {
	uint32_t comm, unit, state;
};

void moments_add_steps(struct moments *moments, const struct profile *profile)
{
	bool is_level = profile->info.type == PROFILE_RESIDENT;
	double unit =
		is_level ? FULL_GROWTH * (double)moments->step / SECOND : (double)moments->step;
	AUTO_FREE uint32_t *series = allocate(profile->label_sets.count, sizeof(*series));
	AUTO_INTERN struct intern ids = {0};
	size_t count = step_count(moments);

	moments->has_rows |= profile->rows.count > 0;
	for (uint32_t id = 0; id < profile->label_sets.count; id++) {
		const struct labels *labels = profile_labels(profile, id);
		series[id] = intern_add(&ids,
		                        &(struct series){labels->value[LABEL_COMM],
		                                         labels->value[LABEL_UNIT],
		                                         labels_state(profile, labels) ?: ON_CPU},
		                        sizeof(struct series));
	}

	/* Allocate steps only for the few series whose total is enough for a jump. */
	AUTO_FREE double *totals = allocate(ids.count, sizeof(*totals));
	AUTO_FREE float **values = allocate(ids.count, sizeof(*values));
	for (size_t i = 0; i < profile->rows.count; i++)
		totals[series[profile->rows.items[i].labels]] +=
			profile->rows.items[i].weight / unit;
	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		uint32_t id = series[row->labels];
		uint64_t index = row->time / moments->step - moments->whole.start / moments->step;
		if (totals[id] < LEAST_JUMP || index >= count)
			continue;
		values[id] = values[id] ?: allocate(count, sizeof(float));
		values[id][index] += (float)(row->weight / unit);
	}
	for (uint32_t id = 0; id < ids.count; id++) {
		double weight =
			state_weight((int)((const struct series *)intern_key(&ids, id))->state);
		if (values[id] && weight > 0)
			add_jumps(moments, values[id], weight, is_level);
		free(values[id]);
	}
}

void moments_add_stalls(struct moments *moments, const struct profile *reports)
{
	struct stall_list stalls = stalls_find(
		reports, &(struct stalls_request){LEAST_STALLED,
	                                          ALL_STATES & ~(1U << ON_CPU | 1U << STATE_LOCK |
	                                                         1U << STATE_DISK)});

	for (const struct stall *stall = stalls.items; stall < VECTOR_END(stalls); stall++)
		add_moment(
			moments, stall->time.start / moments->step, 1,
			fmin((double)(stall->time.end - stall->time.start) / (double)moments->step,
		             LEAST_JUMP));
	free(stalls.items);
}

void moments_add_events(struct moments *moments, struct profile *rows,
                        const struct selector *selector)
{
	struct event_list events =
		events_find(rows, selector, 1U << EVENT_OOM_KILL | 1U << EVENT_CRASH);

	/* A death needs no baseline, so it counts at the very start too. */
	for (size_t i = 0; i < events.count; i++)
		VECTOR_PUSH(moments->all, moment_at(moments, events.items[i].time / moments->step,
		                                    1, i + 3 < events.count ? 1 : 10));
	free(events.items);
}

static int largest_first(const void *left, const void *right)
{
	return COMPARE(((const struct moment *)right)->size, ((const struct moment *)left)->size);
}

void moments_choose(struct moments *moments, size_t most)
{
	struct moment *all = moments->all.items;
	size_t kept = 0;

	sort_array(all, moments->all.count, sizeof(*all), largest_first);
	for (size_t i = 0; i < moments->all.count && kept < most; i++) {
		size_t other = 0;
		while (other < kept &&
		       span_is_empty(span_intersection(all[other].range, all[i].range)))
			other++;
		if (other == kept && !span_is_empty(all[i].range))
			all[kept++] = all[i];
	}
	moments->all.count = kept;
}
