#include "report/total_change.h"

#include <math.h>
#include <stdarg.h>

#include "report/summary.h"

__attribute__((format(printf, 1, 2))) static struct sentence format_sentence(const char *format,
                                                                             ...)
{
	struct sentence out;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(out.text, sizeof(out.text), format, arguments);
	va_end(arguments);
	return out;
}

struct sentence describe_normalization(const struct comparison *comparison)
{
	if (comparison->normalization == NORMALIZE_NONE && comparison->scale == 1)
		return format_sentence("Neither side is scaled");
	if (comparison->normalization == NORMALIZE_RUN && comparison->scale == 1)
		return format_sentence("The sides are compared per run, and neither is scaled");
	if (comparison->normalization == NORMALIZE_RUN)
		return format_sentence("Before is scaled by %.4g to the same number of runs%s",
		                       comparison->scale,
		                       comparison->rate_scale != 1 ? " and rate" : "");
	return format_sentence("Before is scaled by %.4g to the same %s", comparison->scale,
	                       comparison->normalization == NORMALIZE_TOTAL  ? "total"
	                       : comparison->normalization == NORMALIZE_NONE ? "rate"
	                       : comparison->after.measure.frequency > 0     ? "duration and rate"
	                                                                     : "duration");
}

struct amount total_change_judged(const struct total_change *change)
{
	struct amount total = change->scaled;

	if (change->compares_shares) {
		double scale = change->unscaled_before / total.before;
		total.before *= scale;
		total.before_variance *= scale * scale;
	}
	return total;
}

static struct short_text format_change(double before, double after)
{
	struct short_text out = {"from nothing"};

	if (before > 0 || after == 0)
		snprintf(out.text, sizeof(out.text), "%+.1f%%",
		         fmin(round(10 * percent(after - before, before)) / 10 + 0.0, 1e12));
	return out;
}

static struct sentence describe_total(const struct comparison *comparison,
                                      const struct total_change *change)
{
	const struct measure *measure = &comparison->after.measure;
	double after = change->scaled.value;
	bool is_scaled = !change->compares_shares && comparison->scale != comparison->rate_scale;
	struct sentence scaled =
		format_sentence(", or %s %s", format_change(change->scaled.before, after).text,
	                        comparison->normalization == NORMALIZE_RUN     ? "per run"
	                        : comparison->normalization == NORMALIZE_TOTAL ? "in its share"
	                                                                       : "per second");

	return format_sentence("The total went from %s to %s%s: %s%s, which is %s.",
	                       measure_words(measure, change->unscaled_before).text,
	                       measure_words(measure, after).text,
	                       comparison->rate_scale != 1 ? " at one rate" : "",
	                       format_change(change->unscaled_before, after).text,
	                       is_scaled ? scaled.text : "",
	                       change->is_significant ? "more than sampling noise explains"
	                                              : "within sampling noise");
}

static struct sentence describe_smallest(const struct comparison *comparison,
                                         const struct total_change *change)
{
	const struct measure *measure = &comparison->after.measure;
	double before = total_change_judged(change).before;
	double whole = fmax(change->scaled.value, change->scaled.before);
	struct short_text total = measure_words(measure, ceil(change->smallest_in_total));

	if (change->smallest_in_total == 0)
		return format_sentence("There are no samples, so no change could have shown.");
	if (before > 0)
		snprintf(total.text, sizeof(total.text), "%.3g%%",
		         fmin(percent(change->smallest_in_total, before), 999));
	return format_sentence(
		"The smallest change that these samples could show is %s in the total, "
		"and %s (%.3g%% of the total) in a function that is new.",
		total.text, measure_words(measure, ceil(change->smallest_in_function)).text,
		fmin(percent(change->smallest_in_function, whole), 999));
}

static struct sentences describe_change(const struct comparison *comparison,
                                        const struct total_change *change)
{
	struct sentences sentences = {
		{describe_total(comparison, change), describe_smallest(comparison, change)}, 2};

	if (comparison->before.whole->losses.count || comparison->after.whole->losses.count)
		sentences.items[sentences.count++] = format_sentence(
			"Samples were lost host-wide, so a side may have had more than it "
			"shows.");
	if (comparison->normalization == NORMALIZE_DURATION &&
	    !comparison->before.whole->info.runs != !comparison->after.whole->info.runs)
		sentences.items[sentences.count++] = format_sentence(
			"Only one side is known to be a run of a command. If both are, "
			"give --normalize run.");
	return sentences;
}

struct total_change total_change_of(const struct comparison *comparison, const struct view *view)
{
	struct total_change change = {
		.scaled = view->total,
		.unscaled_before = view->total.before / comparison->scale * comparison->rate_scale,
		.compares_shares = comparison->normalization == NORMALIZE_TOTAL &&
	                           view->total.before > 0 &&
	                           !filter_is_set(&comparison->options->filter),
	};
	struct amount total = total_change_judged(&change);

	change.is_significant = diff_is_significant(&total, &total, 1);
	change.smallest_in_total = diff_smallest_growth(total.before, &total, 1);
	change.smallest_in_function = diff_smallest_growth(0, &view->total, view->frames.count);
	change.sentences = describe_change(comparison, &change);
	return change;
}

static json_t *json_ratio(double part, double whole)
{
	return whole > 0 ? json_decimal(part / whole) : json_null();
}

json_t *total_change_json(const struct comparison *comparison, const struct view *view)
{
	struct total_change change = total_change_of(comparison, view);
	double before = total_change_judged(&change).before;
	double after = change.scaled.value;
	json_t *summary = json_array();
	json_t *smallest = json_null();

	for (size_t i = 0; i < change.sentences.count; i++)
		json_array_append_new(summary, json_string(change.sentences.items[i].text));
	if (change.smallest_in_total > 0)
		smallest = json_pack(
			"{so so so so}", "total", json_decimal(change.smallest_in_total),
			"total_relative", json_ratio(change.smallest_in_total, before), "function",
			json_decimal(change.smallest_in_function), "function_relative",
			json_ratio(change.smallest_in_function, fmax(after, change.scaled.before)));
	return json_pack(
		"{s{so so so so so sb} so so}", "total_change", "before", json_decimal(before),
		"after", json_decimal(after), "relative", json_ratio(after - before, before),
		"unscaled_before", json_decimal(change.unscaled_before), "unscaled_relative",
		json_ratio(after - change.unscaled_before, change.unscaled_before), "significant",
		change.is_significant, "smallest_change", smallest, "summary", summary);
}
