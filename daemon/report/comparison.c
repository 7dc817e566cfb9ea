#include "report/comparison.h"

#include <math.h>

#include "base/text.h"
#include "report/gate.h"
#include "report/read/collapsed.h"
#include "report/sample_weight.h"
#include "report/total_change.h"

/* The period of 10 kHz, in nanoseconds. A smaller common factor of the counts is not a period. */
#define SMALLEST_PERIOD 100000

const struct option_group diff_options_group = {
	"Comparison",
	(const struct option_spec[]){
		{"normalize", .argument = "HOW",
                 .help = "scale BEFORE by run, duration, total or none (default: the first known)",
                 FIELD(option_choice, diff_options, normalization), .choices = normalization_names},
		{0},
	},
};

int output_check_diff(const struct output_options *options, struct error *error)
{
	if (options->peek.text || options->list.text)
		return fail(error, -EINVAL,
		            "--peek and --list do not apply to a diff: narrow it with --focus");
	if (options->format->write_diff)
		return 0;
	fail(error, 0, "a diff cannot be written as %s: choose from", options->format->name);
	return list_formats(true, error);
}

/*
 * stackcollapse-perf.pl sums periods, which would look like millions of samples with no noise. So
 * divide the counts by their greatest common divisor, if that can be a period.
 */
static bool recover_sample_counts(struct profile *profile)
{
	double period = 0;

	if (profile->info.type != PROFILE_OTHER || profile->rows.count < 2)
		return false;
	for (size_t i = 0; i < profile->rows.count; i++) {
		for (double other = profile->rows.items[i].count; other > 0;) {
			double rest = fmod(period, other);
			period = other;
			other = rest;
		}
		if (period > 0 && period < SMALLEST_PERIOD)
			return false;
	}
	if (period == 0)
		return false;
	for (size_t i = 0; i < profile->rows.count; i++)
		profile->rows.items[i].count /= period;

	profile_format_note(profile,
	                    "every count is a multiple of %s, which is taken as one sample: "
	                    "--value samples takes the counts as they are",
	                    format_count(period).text);
	return true;
}

/* Recovers sample counts if it can. True if the counts may still not be numbers of samples. */
static bool settle_counts(struct profile *profile, const struct output_options *options)
{
	const struct profile_info *info = &profile->info;

	if (options->value != VALUE_AUTO || profile_types[info->type].averages)
		return false;
	/* Such counts are scaled up from a sample of the events. */
	if (profile_types[info->type].event)
		return true;
	return !recover_sample_counts(profile) && is_untyped(info);
}

static void allow_for_sums(struct comparison *comparison, struct profile *after,
                           const bool lacks_counts[2])
{
	/* Folded text of CPU time is in samples. */
	if (after->info.type == PROFILE_CPU)
		return;

	double weight = estimate_sample_weight(comparison, lacks_counts);
	if (weight == 0)
		return;
	profile_format_note(
		after,
		"the values scatter like sums of samples that are each worth about %s, "
		"and the noise is judged so: --value count takes the counts as they are",
		format_count(weight).text);
}

static int align(struct profile *before, struct profile *after, struct error *error)
{
	const struct profile_info *first = &before->info;
	const struct profile_info *second = &after->info;

	collapsed_align(before, after, true);
	profile_adopt_type(before, after);
	profile_adopt_type(after, before);
	if (first->type != second->type &&
	    (first->type == PROFILE_GOROUTINE || second->type == PROFILE_GOROUTINE) &&
	    (text_equal(first->measure, "goroutine") || text_equal(second->measure, "goroutine")))
		return fail(error, -EINVAL,
		            "Go's own goroutine profile is one moment, and a capture is a mean "
		            "over time: give two of one kind, or render both as folded text");
	if (first->type != second->type || first->unit != second->unit ||
	    !text_equal(first->measure, second->measure))
		return fail(error, -EINVAL,
		            "a profile of type %s cannot be compared with one of type %s: give two "
		            "of the same type",
		            first->measure[0] ? first->measure : profile_types[first->type].name,
		            second->measure[0] ? second->measure
		                               : profile_types[second->type].name);
	profile_adopt_comms(before, after);
	profile_adopt_comms(after, before);
	diff_merge_moved_frames(before, after);
	return 0;
}

static int choose_scale(struct comparison *comparison, struct error *error)
{
	const struct report *before = &comparison->before;
	const struct report *after = &comparison->after;
	double before_duration = profile_duration(before->whole);
	double after_duration = profile_duration(after->whole);
	bool are_timed = before_duration > 0 && after_duration > 0;
	uint32_t before_runs = before->whole->info.runs;
	uint32_t after_runs = after->whole->info.runs;

	/* A slower run lasts longer, which scaling by duration would cancel. */
	if (comparison->normalization == NORMALIZE_AUTO && before_runs && after_runs)
		comparison->normalization = NORMALIZE_RUN;
	/* Memory in use and a mean count are levels, not rates. */
	if (comparison->normalization == NORMALIZE_AUTO &&
	    (after->whole->info.type == PROFILE_INUSE ||
	     (profile_types[after->whole->info.type].averages &&
	      after->measure.kind == SHOWN_COUNT)))
		comparison->normalization = NORMALIZE_NONE;
	if (comparison->normalization == NORMALIZE_AUTO)
		comparison->normalization = are_timed ? NORMALIZE_DURATION : NORMALIZE_TOTAL;
	if (comparison->normalization == NORMALIZE_DURATION && !are_timed)
		return fail(error, -EINVAL,
		            "%s does not say how long it ran: use --normalize total or none",
		            before_duration > 0 ? "AFTER" : "BEFORE");

	/* CPU samples are first brought to one rate. */
	comparison->rate_scale = before->measure.frequency > 0 && after->measure.frequency > 0
	                                 ? after->measure.frequency / before->measure.frequency
	                                 : 1;
	comparison->scale = comparison->rate_scale;
	if (comparison->normalization == NORMALIZE_RUN)
		comparison->scale *= (double)(after_runs ?: 1) / (before_runs ?: 1);
	if (comparison->normalization == NORMALIZE_DURATION)
		comparison->scale *= after_duration / before_duration;
	if (comparison->normalization == NORMALIZE_TOTAL && before->total > 0 && after->total > 0)
		comparison->scale = after->total / before->total;
	return 0;
}

static void comparison_deinit(struct comparison *comparison)
{
	report_deinit(&comparison->before);
	report_deinit(&comparison->after);
}

int output_write_diff(struct profile *before, struct profile *after,
                      const struct diff_options *diff, const struct output_options *options,
                      FILE *out, struct error *error)
{
	__attribute__((cleanup(comparison_deinit))) struct comparison comparison = {
		.options = options,
		.normalization = diff->normalization,
	};

	TRY(output_check_diff(options, error));
	bool lacks_counts[] = {settle_counts(before, options), settle_counts(after, options)};
	TRY(align(before, after, error));
	TRY(report_init(&comparison.before, before, options, error));
	TRY(report_init(&comparison.after, after, options, error));
	TRY(choose_scale(&comparison, error));
	allow_for_sums(&comparison, after, lacks_counts);
	options->format->write_diff(&comparison, out);
	if (diff->sentences || diff->gate) {
		AUTO_VIEW struct view view = comparison_view(&comparison, (struct view_style){0});
		if (diff->sentences)
			*diff->sentences = total_change_of(&comparison, &view).sentences;
		if (diff->gate)
			gate_judge(diff->gate, &comparison, &view,
			           diff->normalization == NORMALIZE_TOTAL);
	}
	return comparison.before.profile->rows.count + comparison.after.profile->rows.count > 0;
}

struct view comparison_view(const struct comparison *comparison, struct view_style style)
{
	const struct report *before = &comparison->before;

	style.split_kinds = false;
	struct view view = view_start(comparison->options, style);
	view_add(&view, comparison->after.profile, &comparison->after.measure);
	view_add_before(&view, before->profile, &before->measure, comparison->scale);
	apply_sample_weight(comparison, &view);
	view_limit_paths(&view);
	return view;
}
