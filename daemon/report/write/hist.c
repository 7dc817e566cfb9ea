/* The distribution of events' sizes, such as their latencies. */
#include "base/json.h"
#include "profile/quality.h"
#include "profile/waits.h"
#include "report/labels.h"
#include "report/order.h"
#include "report/write/table.h"

#define BAR_WIDTH 40
#define JSON_BUCKETS_PER_DOUBLING 8
/* The kernel's totals serve as exact bins only if each one's maximum is within this of its mean. */
#define WIDEST_SPREAD 1.07

/* `count` events of one size. */
struct bin {
	double size, count;
};

struct distribution {
	VECTOR(struct bin) bins;
	double count, sum, max;
};

struct histogram {
	const struct report *report;
	struct measure measure;
	bool is_exact;
	struct distribution all;
	struct intern names; /* Of the groups of --by. */
	VECTOR(struct distribution) groups;
};

static void histogram_deinit(struct histogram *histogram)
{
	for (size_t i = 0; i < histogram->groups.count; i++)
		free(histogram->groups.items[i].bins.items);
	free(histogram->groups.items);
	free(histogram->all.bins.items);
	intern_deinit(&histogram->names);
}
#define AUTO_HISTOGRAM __attribute__((cleanup(histogram_deinit)))

static void distribution_add(struct distribution *to, struct bin bin, double largest)
{
	if (bin.count > 0)
		VECTOR_PUSH(to->bins, bin);
	to->count += bin.count;
	to->sum += bin.size * bin.count;
	to->max = fmax(to->max, largest);
}

static void add(struct histogram *histogram, uint32_t labels, struct bin bin, double largest)
{
	const struct root_keys *keys = &histogram->report->options->by;
	AUTO_BUFFER struct buffer text = {0};
	char name[ROOT_NAME_SIZE];

	bin.size /= histogram->measure.divisor;
	largest /= histogram->measure.divisor;
	distribution_add(&histogram->all, bin, largest);
	if (!keys->count)
		return;
	for (size_t i = 0; i < keys->count; i++) {
		root_name(histogram->report->profile, labels, &keys->keys[i], name);
		buffer_append(&text, " ", i > 0);
		buffer_append(&text, name, strlen(name));
	}
	const char *whole = buffer_text(&text);
	uint32_t id = intern_add(&histogram->names, whole, strlen(whole));
	if (id == histogram->groups.count)
		VECTOR_PUSH(histogram->groups, (struct distribution){0});
	distribution_add(&histogram->groups.items[id], bin, largest);
}

/* Exact totals have no stacks, CPUs or attributes, so cannot be filtered or grouped by those. */
static bool has_exact_sizes(const struct report *report)
{
	const struct profile *profile = report->whole;
	const struct root_keys *by = &report->options->by;
	bool has_any = false;

	for (size_t i = 0; i < by->count; i++)
		if (by->keys[i].label == LABEL_CPU)
			return false;
	for (size_t i = 0; i < profile->totals.count; i++) {
		const struct exact_counts *counts = &profile->totals.items[i].counts;
		if (!counts->calls)
			continue;
		if ((double)counts->longest * counts->calls > WIDEST_SPREAD * counts->time)
			return false;
		has_any = true;
	}
	return has_any && report->profile == profile && profile_types[profile->info.type].has_bins;
}

static int smallest_first(const void *left, const void *right)
{
	return COMPARE(((const struct bin *)left)->size, ((const struct bin *)right)->size);
}

static void sort_bins(struct distribution *distribution)
{
	sort_array(distribution->bins.items, distribution->bins.count, sizeof(struct bin),
	           smallest_first);
}

/* A long wait is recorded in parts while it lasts, so only LABEL_BLOCK tells its whole length. */
static struct bin bin_of(const struct profile *profile, const struct row *row,
                         int64_t *least_lengths)
{
	uint32_t class = profile_labels(profile, row->labels)->value[LABEL_BLOCK];

	if (class && !least_lengths[class])
		least_lengths[class] = block_least_length(profile_string(profile, class));

	double size = MAX(row->weight / row->count, (double)least_lengths[class]);
	return (struct bin){size,
	                    size > row->weight / row->count ? row->weight / size : row->count};
}

static struct histogram histogram_of(const struct report *report)
{
	const struct profile *profile = report->profile;
	struct histogram histogram = {report, report->measure, has_exact_sizes(report),
	                              .names = {.holds_text = true}};

	/* Under --value count each event would have a size of 1. */
	if (histogram.measure.divisor <= 0)
		measure_choose(&profile->info, VALUE_AUTO, &histogram.measure, &(struct error){0});
	for (size_t i = 0; histogram.is_exact && i < profile->totals.count; i++) {
		const struct total *total = &profile->totals.items[i];
		double calls = total->counts.calls;
		if (calls > 0)
			add(&histogram, total->labels,
			    (struct bin){total->counts.time / calls, calls}, total->counts.longest);
	}

	AUTO_FREE int64_t *least_lengths = allocate(profile->strings.count, sizeof(*least_lengths));
	for (size_t i = 0; !histogram.is_exact && i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		struct bin bin = bin_of(profile, row, least_lengths);
		if (row->count > 0 && row->weight >= 0 && bin.size < 0x1p64 &&
		    !stack_is_lost(profile, row->stack))
			add(&histogram, row->labels, bin, bin.size);
	}
	sort_bins(&histogram.all);
	for (size_t i = 0; i < histogram.groups.count; i++)
		sort_bins(&histogram.groups.items[i]);
	return histogram;
}

static double quantile(const struct distribution *distribution, double share)
{
	double passed = 0;

	for (size_t i = 0; i < distribution->bins.count; i++) {
		passed += distribution->bins.items[i].count;
		if (passed >= share * distribution->count)
			return distribution->bins.items[i].size;
	}
	return distribution->max;
}

struct bucket {
	double low, high, count, sum;
};

/* The next bucket that is not empty. Each doubling of the size is cut into `steps` equal ones. */
static bool next_bucket(const struct distribution *distribution, int steps, size_t *at,
                        struct bucket *ret)
{
	const struct bin *bins = distribution->bins.items;

	if (*at == distribution->bins.count)
		return false;
	double size = bins[*at].size;
	double width = size < 1 ? 1 : ldexp(1, ilogb(size)) / steps;
	double low = floor(size / width) * width;
	*ret = (struct bucket){low, low + width};
	for (; *at < distribution->bins.count && bins[*at].size < ret->high; ++*at) {
		ret->count += bins[*at].count;
		ret->sum += bins[*at].count * bins[*at].size;
	}
	return true;
}

static int largest_first(const void *left, const void *right, void *context)
{
	const struct distribution *groups = context;

	return COMPARE(groups[*(const uint32_t *)right].sum, groups[*(const uint32_t *)left].sum);
}

static struct short_text format_value(double value)
{
	return format_decimal(value < 100 ? round(value * 100) / 100 : round(value));
}

static void put_distribution(const struct distribution *distribution, const char *unit, FILE *out)
{
	struct bucket bucket;
	double tallest = 0;

	fprintf(out, "count %s, p50 %s, p99 %s, max %s %s\n",
	        format_count(distribution->count).text,
	        format_value(quantile(distribution, 0.5)).text,
	        format_value(quantile(distribution, 0.99)).text,
	        format_value(distribution->max).text, unit);
	for (size_t at = 0; next_bucket(distribution, 1, &at, &bucket);)
		tallest = fmax(tallest, bucket.count);
	fprintf(out, "%10s %10s %10s %11s\n", "from", "below", "mean", "count");
	for (size_t at = 0; next_bucket(distribution, 1, &at, &bucket);) {
		fprintf(out, "%10.0f %10.0f %10s %11.0f  ", bucket.low, bucket.high,
		        format_value(bucket.sum / bucket.count).text, bucket.count);
		for (int i = 0; i < BAR_WIDTH && i < BAR_WIDTH * bucket.count / tallest; i++)
			putc('#', out);
		putc('\n', out);
	}
}

int check_hist(const struct profile *profile, struct error *error)
{
	const struct profile_type_info *type = &profile_types[profile->info.type];

	if (profile->info.type == PROFILE_CPU || profile->info.type == PROFILE_WALL ||
	    profile->info.type == PROFILE_RSS || type->averages)
		return fail(error, -EINVAL,
		            "a profile of type %s has no events with sizes, so it has no "
		            "histogram: use --type syscall, --type alloc or --event",
		            type->name);
	return 0;
}

void write_hist(const struct report *report, FILE *out)
{
	AUTO_HISTOGRAM struct histogram histogram = histogram_of(report);
	AUTO_FREE char *headline = report_headline(report);
	AUTO_FREE uint32_t *order =
		sorted_ids(histogram.groups.count, largest_first, histogram.groups.items);

	fprintf(out, "%s, %s\n", headline,
	        histogram.is_exact               ? "counted exactly"
	        : report->whole->info.resolution ? "from sums, so each size is a mean"
	                                         : "estimated from samples");
	put_distribution(&histogram.all, histogram.measure.unit, out);
	size_t shown = announce_rows(report, histogram.groups.count, "groups", out);
	for (size_t i = 0; i < shown; i++) {
		fprintf(out, "\n%s: ", (const char *)intern_key(&histogram.names, order[i]));
		put_distribution(&histogram.groups.items[order[i]], histogram.measure.unit, out);
	}
}

static json_t *describe(json_t *object, const struct distribution *distribution)
{
	json_t *buckets = json_array();
	struct bucket bucket;

	for (size_t at = 0; next_bucket(distribution, JSON_BUCKETS_PER_DOUBLING, &at, &bucket);)
		json_array_append_new(buckets, json_pack("{s:o,s:o,s:o,s:o}", "low",
		                                         json_decimal(bucket.low), "high",
		                                         json_decimal(bucket.high), "mean",
		                                         json_decimal(bucket.sum / bucket.count),
		                                         "count", json_decimal(bucket.count)));
	json_set_count(object, "count", distribution->count);
	json_object_set_new(object, "sum", json_decimal(distribution->sum));
	json_object_set_new(object, "p50", json_decimal(quantile(distribution, 0.5)));
	json_object_set_new(object, "p99", json_decimal(quantile(distribution, 0.99)));
	json_object_set_new(object, "max", json_decimal(distribution->max));
	json_object_set_new(object, "buckets", buckets);
	return object;
}

static void write_hist_json(const struct report *report, FILE *out)
{
	AUTO_HISTOGRAM struct histogram histogram = histogram_of(report);
	AUTO_FREE uint32_t *order =
		sorted_ids(histogram.groups.count, largest_first, histogram.groups.items);
	size_t shown = rows_to_show(report->options, histogram.groups.count, SIZE_MAX);
	json_t *groups = json_array();
	json_t *answer = describe(json_pack("{s:o,s:b}", "unit", json_text(histogram.measure.unit),
	                                    "exact", histogram.is_exact),
	                          &histogram.all);

	for (size_t i = 0; i < shown; i++) {
		json_t *name = json_text(intern_key(&histogram.names, order[i]));
		json_array_append_new(groups, describe(json_pack("{s:o}", "name", name),
		                                       &histogram.groups.items[order[i]]));
	}
	json_object_set_new(answer, "groups", groups);
	json_dumpf(answer, out, JSON_COMPACT | JSON_REAL_PRECISION(15));
	putc('\n', out);
	json_decref(answer);
}

const struct format hist_json_format = {"hist", .content_type = "application/json",
                                        .needs_times = true, .check = check_hist,
                                        .write = write_hist_json};
