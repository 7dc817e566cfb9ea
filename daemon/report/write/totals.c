/* The tables of exact counts, which are the `top` of system calls and of new processes. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/labels.h"
#include "report/write/table.h"

struct line {
	const char *name, *owner;
	struct exact_counts counts;
};

struct table {
	const struct report *report;
	struct intern owners;
	VECTOR(struct line) lines;
};

static void table_deinit(struct table *table)
{
	intern_deinit(&table->owners);
	free(table->lines.items);
}
#define AUTO_TABLE __attribute__((cleanup(table_deinit)))

static uint32_t add_owner(struct table *table, const struct root_keys *keys, uint32_t labels)
{
	const struct profile *profile = table->report->whole;
	AUTO_BUFFER struct buffer text = {0};
	char name[ROOT_NAME_SIZE];

	for (size_t i = 0; i < keys->count; i++) {
		root_name(profile, labels, &keys->keys[i], name);
		buffer_append(&text, " ", i > 0);
		buffer_append(&text, name, strlen(name));
	}
	const char *owner = buffer_text(&text);
	return intern_add(&table->owners, owner, strlen(owner));
}

static int compare_names(const void *left, const void *right)
{
	const struct line *one = left, *other = right;

	return strcmp(one->name, other->name) ?: strcmp(one->owner, other->owner);
}

static int compare_weights(const void *left, const void *right)
{
	const struct line *one = left, *other = right;

	return COMPARE(other->counts.time, one->counts.time)
	       ?: COMPARE(other->counts.calls, one->counts.calls) ?: compare_names(left, right);
}

static int compare_calls(const void *left, const void *right)
{
	const struct line *one = left, *other = right;

	return COMPARE(other->counts.calls, one->counts.calls) ?: compare_weights(left, right);
}

static void sort_lines(struct table *table)
{
	const struct output_options *options = table->report->options;
	bool by_calls = options->value == VALUE_COUNT || options->value == VALUE_SAMPLES;

	sort_array(table->lines.items, table->lines.count, sizeof(struct line),
	           options->sort == SORT_NAME ? compare_names
	           : by_calls                 ? compare_calls
	                                      : compare_weights);
}

/* One line for each name and owner. */
static struct table table_of(const struct report *report, struct root_keys keys)
{
	const struct profile *profile = report->whole;
	struct table table = {report, {.holds_text = true}};
	AUTO_INTERN struct intern seen = {0};

	for (size_t i = 0; i < profile->totals.count; i++) {
		const struct total *total = &profile->totals.items[i];
		if (total_is_mark(total))
			continue;
		uint32_t key[] = {total->name, add_owner(&table, &keys, total->labels)};
		uint32_t id = intern_add(&seen, key, sizeof(key));
		if (id == table.lines.count)
			VECTOR_PUSH(table.lines, (struct line){profile_string(profile, key[0])});
		exact_counts_add(&table.lines.items[id].counts, &total->counts);
	}
	for (uint32_t id = 0; id < table.lines.count; id++) {
		const uint32_t *key = intern_key(&seen, id);
		table.lines.items[id].owner = intern_key(&table.owners, key[1]);
	}
	sort_lines(&table);
	return table;
}

static void put_headline(const struct report *report, const char *amounts, FILE *out)
{
	AUTO_FREE char *title = report_title(report);
	int64_t duration = profile_duration(report->whole);

	fprintf(out, "%s: %s", title, amounts);
	if (duration > 0)
		fprintf(out, " over %.1f s", (double)duration / SECOND);
	fputs(", counted exactly\n", out);
}

/* Ends a row. The owners stand in a column, unless a name is unusually long. */
static void put_names(const char *name, int width, const char *owner, FILE *out)
{
	fprintf(out, "  %-*s%s%s\n", *owner ? width : 0, name, *owner ? "  " : "", owner);
}

#define CALL_NAME_WIDTH 20

static void put_call(const struct line *line, const struct exact_counts *all, FILE *out)
{
	const struct exact_counts *counts = &line->counts;

	fprintf(out, "%6.2f%% %11" PRIu64 " %9" PRIu64 " %13.3f %13.3f %13.3f",
	        percent(counts->time, all->time), (uint64_t)counts->calls, (uint64_t)counts->errors,
	        (double)counts->time / MILLISECOND,
	        (double)counts->time / MAX(counts->calls, 1) / MICROSECOND,
	        (double)counts->longest / MICROSECOND);
	put_names(line->name, CALL_NAME_WIDTH, line->owner, out);
}

static void write_calls(const struct report *report, FILE *out)
{
	AUTO_TABLE struct table table = table_of(report, report->options->by);
	struct line all = {"total", ""};

	for (size_t i = 0; i < table.lines.count; i++)
		exact_counts_add(&all.counts, &table.lines.items[i].counts);
	AUTO_FREE char *amounts =
		format_text("%s calls and %s errors", format_count(all.counts.calls).text,
	                    format_count(all.counts.errors).text);
	put_headline(report, amounts, out);
	size_t shown = announce_rows(report, table.lines.count, "rows", out);
	fprintf(out, "%7s %11s %9s %13s %13s %13s", "time%", "calls", "errors", "total(ms)",
	        "mean(us)", "longest(us)");
	put_names("syscall", CALL_NAME_WIDTH, report->options->by.count ? "caller" : "", out);
	for (size_t i = 0; i < shown; i++)
		put_call(&table.lines.items[i], &all.counts, out);
	put_call(&all, &all.counts, out);
}

static void write_spawns(const struct report *report, FILE *out)
{
	struct root_keys keys = root_keys_or_comm(&report->options->by, report->whole);
	AUTO_TABLE struct table table = table_of(report, keys);
	double processes = 0, threads = 0, programs = 0;
	size_t width = strlen("spawned");

	for (size_t i = 0; i < table.lines.count; i++) {
		const struct line *line = &table.lines.items[i];
		*(text_equal(line->name, SPAWNED_PROCESS)  ? &processes
		  : text_equal(line->name, SPAWNED_THREAD) ? &threads
		                                           : &programs) += line->counts.calls;
		width = MAX(width, strlen(line->name));
	}
	AUTO_FREE char *amounts = format_text(
		"%s processes, %s threads and %s programs executed", format_count(processes).text,
		format_count(threads).text, format_count(programs).text);
	put_headline(report, amounts, out);
	size_t shown = announce_rows(report, table.lines.count, "rows", out);
	fprintf(out, "%9s", "count");
	put_names("spawned", width, keys.count ? "parent" : "", out);
	for (const struct line *line = table.lines.items; shown > 0; shown--, line++) {
		fprintf(out, "%9" PRIu64, (uint64_t)line->counts.calls);
		put_names(line->name, width, line->owner, out);
	}
}

bool report_shows_totals(const struct report *report)
{
	if (profile_types[report->whole->info.type].has_bins)
		return false;
	/* Exact counts have no stacks, so they cannot be shown if stacks are filtered. */
	for (size_t i = 0; i < report->whole->totals.count; i++)
		if (!total_is_mark(&report->whole->totals.items[i]))
			return !filter_is_set(&report->options->filter);
	return false;
}

void write_totals(const struct report *report, FILE *out)
{
	(report->whole->info.type == PROFILE_SPAWN ? write_spawns : write_calls)(report, out);
}
