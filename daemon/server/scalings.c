#include "server/scalings.h"

#include "ember/feed.h"

/* For bsearch(): two spans of one process compare equal if they overlap. */
static int compare(const void *left, const void *right)
{
	const struct feed_scaling *a = left, *b = right;

	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	return a->end <= b->start ? -1 : a->start >= b->end;
}

static int by_start(const void *left, const void *right)
{
	const struct feed_scaling *a = left, *b = right;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->start, b->start);
}

/* A row whose time was rounded may overlap several scalings, so their factors are averaged. */
static double mean_factor(const struct feed_scaling *all, size_t count,
                          const struct feed_scaling *key)
{
	const struct feed_scaling *first = bsearch(key, all, count, sizeof(*all), compare), *each;
	double sum = 0;

	if (!first)
		return 1;
	while (first > all && compare(key, first - 1) == 0)
		first--;
	for (each = first; each < all + count && compare(key, each) == 0; each++)
		sum += each->factor;
	return sum / (double)(each - first);
}

void scalings_apply(struct buffer *scalings, struct profile *profile)
{
	struct feed_scaling *all = (struct feed_scaling *)scalings->data;
	size_t count = scalings->size / sizeof(*all);

	if (!count)
		return;
	qsort(all, count, sizeof(*all), by_start);
	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row *row = &profile->rows.items[i];
		/* Downsampling drops the pids, so a row without one uses the first scaling's. */
		struct feed_scaling key = {
			row->time, row->time + MAX(profile->info.resolution, 1),
			.pid = profile_labels(profile, row->labels)->value[LABEL_PID] ?: all->pid};
		double factor = mean_factor(all, count, &key);
		row->count *= factor;
		row->weight *= factor;
	}
}
