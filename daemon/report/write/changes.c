/* The table of a comparison: its functions, ranked by how much they changed. */
#include <math.h>

#include "report/total_change.h"
#include "report/write/graph.h"
#include "report/write/table.h"

#define NOISE_ROWS 5

static void put_amount(const struct measure *measure, const struct amount *amount, int width,
                       FILE *out)
{
	char relative[32] = "new";
	double change = round(amount->value) - round(amount->before);

	if (amount->before > 0 && amount->value > 0)
		snprintf(relative, sizeof(relative), "%+.0f%%",
		         percent(amount->value - amount->before, amount->before));
	else if (amount->value == 0)
		snprintf(relative, sizeof(relative), "%s", amount->before > 0 ? "gone" : "-");
	struct short_text signed_change;
	snprintf(signed_change.text, sizeof(signed_change.text), "%s%.40s", change > 0 ? "+" : "",
	         measure_number(measure, change).text);
	fprintf(out, "%*s %*s %*s %7s  ", width, measure_number(measure, amount->before).text,
	        width, measure_number(measure, amount->value).text, width, signed_change.text,
	        relative);
}

static void put_changes(const struct measure *measure, const struct view *view,
                        const struct function *functions, const uint32_t *order, size_t count,
                        size_t shown, FILE *out)
{
	int width = column_width(measure, fmax(view->total.value, view->total.before));

	fprintf(out, "%-*s  %s\n", 3 * width + 10, "  flat", "  cum");
	for (int side = 0; side < 2; side++)
		fprintf(out, "%*s %*s %*s %7s  ", width, "before", width, "after", width, "change",
		        "%");
	fputs("function\n", out);
	for (size_t i = 0; i < shown; i++) {
		put_amount(measure, &functions[order[i]].flat, width, out);
		put_amount(measure, &functions[order[i]].cum, width, out);
		fprintf(out, "%s\n", view_name(view, order[i]));
	}
	if (shown < count)
		fprintf(out, "and %s more (--limit 0 shows all)\n",
		        format_count(count - shown).text);
}

void write_top_diff(const struct comparison *comparison, FILE *out)
{
	const struct output_options *options = comparison->options;
	AUTO_VIEW struct view view =
		comparison_view(comparison, (struct view_style){.own_frames = true});
	AUTO_FREE struct function *functions = count_changes(&view);
	AUTO_FREE uint32_t *order = order_functions(&view, functions, options->sort);
	struct total_change total = total_change_of(comparison, &view);
	struct measure measure = {.has_units = comparison->after.measure.has_units};
	size_t significant = 0;

	while (significant < view.frames.count && functions[order[significant]].significant)
		significant++;
	fputs("Before  ", out);
	put_table_heading(&comparison->before, out);
	fputs("After   ", out);
	put_table_heading(&comparison->after, out);
	fprintf(out, "%s.\n", describe_normalization(comparison).text);
	for (size_t i = 0; i < total.sentences.count; i++)
		fprintf(out, "%s\n", total.sentences.items[i].text);
	fputc('\n', out);
	if (significant == 0 && total.is_significant) {
		fputs(total.compares_shares
		              ? "The total changed, but no function's share of it did. If both "
		                "sides are the same work, give --normalize run.\n"
		              : "The total changed, but no one function by more than its noise.\n",
		      out);
	} else if (significant == 0) {
		fputs("Nothing changed by more than sampling noise explains.\n", out);
	} else {
		fputs("Changed by more than sampling noise explains:\n", out);
		put_changes(&measure, &view, functions, order, significant,
		            rows_to_show(options, significant, DEFAULT_TABLE_ROWS), out);
	}

	size_t rest = view.frames.count - significant;
	if (rest == 0 || (significant == 0 && options->limit < 0))
		return;
	fputs("\nWithin sampling noise:\n", out);
	put_changes(&measure, &view, functions, order + significant, rest,
	            rows_to_show(options, rest, NOISE_ROWS), out);
}
