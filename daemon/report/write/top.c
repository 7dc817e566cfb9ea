/* The table of the hottest functions, and each function's callers and callees. */
#include "report/write/graph.h"
#include "report/write/table.h"

void put_table_heading(const struct report *report, FILE *out)
{
	AUTO_FREE char *headline = report_headline(report);
	AUTO_FREE char *filters = describe_filters(&report->options->filter);

	fputs(headline, out);
	if (report->measure.kind != SHOWN_COUNT && !report->measure.has_units)
		fprintf(out, ", shown in %s", report->measure.unit);
	fputc('\n', out);
	if (*filters) {
		double kept = measure_total(&report->measure, report->profile);
		fprintf(out, "Filters keep %s (%.2f%%): %s\n",
		        measure_words(&report->measure, kept).text, percent(kept, report->total),
		        filters);
	}
}

int column_width(const struct measure *measure, double largest)
{
	return MAX(strlen(measure_number(measure, largest).text) + 1, 8 + measure->has_units);
}

size_t rows_to_show(const struct output_options *options, size_t count, size_t by_default)
{
	if (options->limit == 0)
		return count;
	return MIN(count, options->limit < 0 ? by_default : (size_t)options->limit);
}

size_t announce_rows(const struct report *report, size_t count, const char *noun, FILE *out)
{
	size_t shown = rows_to_show(report->options, count, DEFAULT_TABLE_ROWS);

	if (shown < count)
		fprintf(out, "Showing %zu of %s %s (--limit 0 shows all)\n", shown,
		        format_count(count).text, noun);
	return shown;
}

struct table {
	const struct report *report;
	struct view view;
	struct function *functions;
	uint32_t *order;
	int width;
};

static struct table table_of(const struct report *report)
{
	struct table table = {
		report, report_view(report, (struct view_style){
						    .own_frames = !report->options->peek.text})};

	table.functions = count_functions(&table.view);
	table.order = order_functions(&table.view, table.functions, report->options->sort);
	table.width = column_width(&report->measure, report->total);
	return table;
}

static void table_deinit(struct table *table)
{
	view_deinit(&table->view);
	free(table->functions);
	free(table->order);
}
#define AUTO_TABLE __attribute__((cleanup(table_deinit)))

static void put_column_names(const struct table *table, const char *last, FILE *out)
{
	fprintf(out, "%*s %7s %7s %*s %7s  %s\n", table->width, "flat", "flat%", "sum%",
	        table->width, "cum", "cum%", last);
}

static void put_numbers(const struct table *table, uint32_t frame, double sum, FILE *out)
{
	const struct measure *measure = &table->report->measure;
	double flat = table->functions[frame].flat.value;
	double cum = table->functions[frame].cum.value;
	double total = table->report->total;

	fprintf(out, "%*s %6.2f%% %6.2f%% %*s %6.2f%%  ", table->width,
	        measure_number(measure, flat).text, percent(flat, total), percent(sum, total),
	        table->width, measure_number(measure, cum).text, percent(cum, total));
}

void write_top(const struct report *report, FILE *out)
{
	AUTO_TABLE struct table table = table_of(report);
	double sum = 0;

	put_table_heading(report, out);
	size_t shown = announce_rows(report, table.view.frames.count, "functions", out);
	put_column_names(&table, "function", out);
	for (size_t i = 0; i < shown; i++) {
		sum += table.functions[table.order[i]].flat.value;
		put_numbers(&table, table.order[i], sum, out);
		fprintf(out, "%s\n", view_name(&table.view, table.order[i]));
	}
}

/* The calls into or out of each frame, as lists that keep the order of the calls. */
struct neighbours {
	uint32_t *first, *next; /* Indices of calls, plus one. */
	bool are_callers;
};

static struct neighbours list_neighbours(const struct view *view, const struct calls *calls,
                                         bool are_callers)
{
	struct neighbours lists = {allocate(view->frames.count, sizeof(uint32_t)),
	                           allocate(calls->count, sizeof(uint32_t)), are_callers};

	for (size_t i = calls->count; i-- > 0;) {
		uint32_t frame = are_callers ? calls->items[i].callee : calls->items[i].caller;
		lists.next[i] = lists.first[frame];
		lists.first[frame] = i + 1;
	}
	return lists;
}

static void neighbours_deinit(struct neighbours *lists)
{
	free(lists->first);
	free(lists->next);
}
#define AUTO_NEIGHBOURS __attribute__((cleanup(neighbours_deinit)))

static int numbers_width(const struct table *table)
{
	return 2 * table->width + 27;
}

static void put_neighbours(const struct table *table, const struct calls *calls,
                           const struct neighbours *lists, uint32_t frame, FILE *out)
{
	for (uint32_t at = lists->first[frame]; at; at = lists->next[at - 1]) {
		const struct call *call = &calls->items[at - 1];
		fprintf(out, "%*s %6.2f%% |   %s\n", numbers_width(table) + table->width,
		        measure_number(&table->report->measure, call->weight).text,
		        percent(call->weight, table->functions[frame].cum.value),
		        view_name(&table->view, lists->are_callers ? call->caller : call->callee));
	}
}

static void put_rule(const struct table *table, FILE *out)
{
	for (int i = 0; i < numbers_width(table) + table->width + 9; i++)
		fputc('-', out);
	fputs("+-------------\n", out);
}

void write_peek(const struct report *report, FILE *out)
{
	AUTO_TABLE struct table table = table_of(report);
	AUTO_CALLS struct calls calls = count_calls(&table.view, NULL);
	AUTO_NEIGHBOURS struct neighbours callers = list_neighbours(&table.view, &calls, true);
	AUTO_NEIGHBOURS struct neighbours callees = list_neighbours(&table.view, &calls, false);
	AUTO_FREE char *last_columns =
		format_text("%*s  calls%% | callers, function, callees", table.width, "calls");
	size_t left = rows_to_show(report->options, table.view.frames.count, SIZE_MAX);
	bool found = false;
	double sum = 0;

	put_table_heading(report, out);
	put_column_names(&table, last_columns, out);
	for (size_t i = 0; i < table.view.frames.count && left > 0; i++) {
		uint32_t frame = table.order[i];
		if (!pattern_matches(&report->options->peek, view_name(&table.view, frame)))
			continue;
		found = true;
		left--;
		sum += table.functions[frame].flat.value;
		put_rule(&table, out);
		put_neighbours(&table, &calls, &callers, frame, out);
		put_numbers(&table, frame, sum, out);
		fprintf(out, "%*s | %s\n", table.width + 8, "", view_name(&table.view, frame));
		put_neighbours(&table, &calls, &callees, frame, out);
	}
	put_rule(&table, out);
	if (!found)
		fputs("No function matches --peek.\n", out);
}
