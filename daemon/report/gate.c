#include "report/gate.h"

#include <math.h>

#include "base/text.h"

/* An unchanged profile exceeds this by chance in one run of 40. */
#define STANDARD_ERRORS 2

static int read_percentage(const struct option_spec *spec, const char *text, void *field,
                           struct error *error)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || !(percent >= 0 && percent <= 1e6) ||
	    (*end && !text_equal(end + (*end == ' '), "%")))
		return fail(error, -EINVAL, "'%.100s' is not a percentage: write it like 5%%",
		            text);
	*(double *)field = percent / 100;
	return 0;
}

const struct option_type option_percentage = {read_percentage};

/*
 * A timer is not a Poisson process: a thread that runs all the time gets every tick, so its count
 * has no noise. This gives the share of a Poisson count's variance that is left if each value of
 * the label is a thread or a CPU of its own.
 */
static double idle_share(const struct profile *profile, enum label label)
{
	double duration = profile_duration(profile), total = 0, noisy = 0;
	AUTO_INTERN struct intern ids = {0};
	VECTOR(double) times = {0};

	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		uint32_t id = intern_add(&ids, &profile_labels(profile, row->labels)->value[label],
		                         sizeof(uint32_t));
		if (id == times.count)
			VECTOR_PUSH(times, 0);
		times.items[id] += row->weight;
		total += row->weight;
	}
	/* More than the elapsed time means that several threads share the label: keep all noise. */
	for (size_t i = 0; i < times.count; i++)
		noisy += times.items[i] * (times.items[i] > 1.05 * duration
		                                   ? 1
		                                   : fmax(1 - times.items[i] / duration, 0.02));
	free(times.items);
	return total > 0 ? noisy / total : 1;
}

static double variance_factor(const struct profile *profile)
{
	if (profile->info.type != PROFILE_CPU || profile_duration(profile) <= 0)
		return 1;
	return fmin(idle_share(profile, LABEL_TID), idle_share(profile, LABEL_CPU));
}

void gate_judge(struct gate *gate, const struct comparison *comparison, const struct view *view,
                bool judges_share)
{
	struct total_change change = total_change_of(comparison, view);

	change.compares_shares |= comparison->normalization == NORMALIZE_TOTAL && !judges_share &&
	                          view->total.before > 0;
	struct amount total = total_change_judged(&change);
	double growth = total.value - total.before;
	double noise = STANDARD_ERRORS *
	               sqrt(total.variance * variance_factor(comparison->after.profile) +
	                    total.before_variance * variance_factor(comparison->before.profile));
	bool is_above = growth > gate->allowed * total.before;
	struct short_text amount = {"grew from nothing"};

	if (total.before > 0 || growth == 0)
		snprintf(amount.text, sizeof(amount.text), "changed by %+.1f%% (noise is %.1f%%)",
		         fmin(percent(growth, total.before), 1e9),
		         fmin(percent(noise, total.before), 1e9));
	gate->has_failed = is_above && growth > noise;
	snprintf(gate->reason.text, sizeof(gate->reason.text),
	         "%s %s, which is %s the %g%% allowed%s",
	         filter_is_set(&comparison->options->filter) ? "what the filters keep"
	                                                     : "the total",
	         amount.text, is_above ? "above" : "within", 100 * gate->allowed,
	         is_above && !gate->has_failed
	                 ? ", but may be noise: sample for longer, or raise the frequency"
	                 : "");
}
