#include "report/sample_weight.h"

#include <math.h>

/* Fewer stacks cannot tell scatter from change. */
#define MIN_STACKS 6
/* Real sample counts have a variance over mean of 1. This allows for error in the estimate. */
#define MIN_DISPERSION 4
#define MEDIAN_OF_CHI_SQUARED 0.455

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

static double quantile(double *values, size_t count, double fraction)
{
	sort_array(values, count, sizeof(*values), ascending);
	return values[(size_t)((count - 1) * fraction)];
}

/*
 * Estimates the weight w of one sample: a sum of such samples has w times the variance of a count.
 * Most stacks change only by a common factor, so their median scatter around it gives w. If most
 * really changed, the estimate is too high, so it is capped at the lower quartile of the stacks.
 */
static double weight_by_scatter(const struct view *view)
{
	if (view->amounts.count < MIN_STACKS)
		return 0;

	AUTO_FREE double *values = allocate(2 * view->amounts.count, sizeof(double));
	const struct amount *end = view->amounts.items + view->amounts.count;
	double least = INFINITY;
	size_t count = 0;

	for (const struct amount *path = view->amounts.items; path < end; path++) {
		if (path->before <= 0 || path->value <= 0)
			continue;
		values[count++] = path->value / path->before;
		least = fmin(least, path->value);
	}
	if (count < MIN_STACKS)
		return 0;

	double factor = quantile(values, count, 0.5);
	size_t compared = 0;
	for (const struct amount *path = view->amounts.items; path < end; path++) {
		if (path->before <= 0 || path->value <= 0)
			continue;
		values[compared] = pow(path->value - factor * path->before, 2) /
		                   (factor * (path->value + path->before));
		/*
		 * Stacks of a few samples often agree exactly, which says nothing of a sample's
		 * weight.
		 */
		compared += values[compared] > 1e-3 || path->value > 3.5 * least;
	}
	if (compared < MIN_STACKS - 1)
		return 0;

	double dispersion = quantile(values, compared, 0.5) / MEDIAN_OF_CHI_SQUARED;
	if (dispersion < MIN_DISPERSION)
		return 0;
	count = 0;
	for (const struct amount *path = view->amounts.items; path < end; path++) {
		if (path->before > 0)
			values[count++] = path->before;
		if (path->value > 0)
			values[count++] = path->value;
	}
	return fmin(dispersion * (1 + 10 / sqrt(compared)), quantile(values, count, 0.25));
}

double estimate_sample_weight(struct comparison *comparison, const bool lacks_counts[2])
{
	const struct report *before = &comparison->before;
	const struct report *after = &comparison->after;

	if (!lacks_counts[0] && !lacks_counts[1])
		return 0;

	/* Filters would leave fewer stacks to judge by. */
	AUTO_VIEW struct view view = view_start(comparison->options, (struct view_style){0});
	view_add(&view, after->whole, &after->measure);
	view_add_before(&view, before->whole, &before->measure, 1);

	/* Assume that both sides' samples have the same weight. */
	const struct amount *total = &view.total;
	if (!lacks_counts[1] && total->value > 0)
		comparison->least_weight[0] = total->variance / total->value;
	if (!lacks_counts[0] && total->before > 0)
		comparison->least_weight[1] = total->before_variance / total->before;
	if (!lacks_counts[0] || !lacks_counts[1])
		return 0;

	double weight = weight_by_scatter(&view);
	if (weight < MIN_DISPERSION)
		return 0;
	return comparison->least_weight[0] = comparison->least_weight[1] = weight;
}

void apply_sample_weight(const struct comparison *comparison, struct view *view)
{
	const double *weight = comparison->least_weight;

	view->total = (struct amount){0};
	for (size_t i = 0; i < view->amounts.count; i++) {
		struct amount *path = &view->amounts.items[i];
		path->before_variance =
			fmax(path->before_variance, path->before * weight[0] * comparison->scale);
		path->variance = fmax(path->variance, path->value * weight[1]);
		amount_add(&view->total, path);
	}
}
