#include "report/write/changes.h"

#include <math.h>

#include "report/total_change.h"
#include "report/write/table.h"

#define NOISE_ROWS 5

static double difference(const struct amount *amount)
{
	return amount->value - amount->before;
}

static int compare_changes(const void *left, const void *right, void *context)
{
	const struct view *view = context;
	const struct change *first = left;
	const struct change *second = right;
	int by_flat = COMPARE(fabs(difference(&second->function.flat)),
	                      fabs(difference(&first->function.flat)));
	int by_cum = COMPARE(fabs(difference(&second->function.cum)),
	                     fabs(difference(&first->function.cum)));
	int order = COMPARE(second->significant, first->significant);

	if (!order && view->options->sort != SORT_NAME)
		order = view->options->sort == SORT_FLAT ? by_flat ?: by_cum : by_cum ?: by_flat;
	return order ?: strcmp(view_name(view, first->frame), view_name(view, second->frame));
}

struct change *rank_changes(const struct view *view)
{
	size_t count = view->frames.count;
	AUTO_FREE struct function *functions = count_functions(view);
	struct change *changes = allocate(count, sizeof(*changes));

	for (uint32_t i = 0; i < count; i++)
		changes[i] = (struct change){
			i, functions[i],
			diff_is_significant(&functions[i].flat, &view->total, count) ||
				diff_is_significant(&functions[i].cum, &view->total, count)};
	qsort_r(changes, count, sizeof(*changes), compare_changes, (void *)view);
	return changes;
}

static void put_amount(const struct amount *amount, int width, FILE *out)
{
	char relative[32] = "new";
	double change = round(amount->value) - round(amount->before);

	if (amount->before > 0 && amount->value > 0)
		snprintf(relative, sizeof(relative), "%+.0f%%",
		         percent(difference(amount), amount->before));
	else if (amount->value == 0)
		snprintf(relative, sizeof(relative), "%s", amount->before > 0 ? "gone" : "-");
	fprintf(out, change != 0 ? "%*.0f %*.0f %+*.0f %7s  " : "%*.0f %*.0f %*.0f %7s  ", width,
	        round(amount->before), width, round(amount->value), width, change, relative);
}

static void put_changes(const struct view *view, const struct change *changes, size_t count,
                        size_t shown, FILE *out)
{
	int width = column_width(&(struct measure){0}, fmax(view->total.value, view->total.before));

	fprintf(out, "%-*s  %s\n", 3 * width + 10, "  flat", "  cum");
	for (int side = 0; side < 2; side++)
		fprintf(out, "%*s %*s %*s %7s  ", width, "before", width, "after", width, "change",
		        "%");
	fputs("function\n", out);
	for (size_t i = 0; i < shown; i++) {
		put_amount(&changes[i].function.flat, width, out);
		put_amount(&changes[i].function.cum, width, out);
		fprintf(out, "%s\n", view_name(view, changes[i].frame));
	}
	if (shown < count)
		fprintf(out, "and %s more (--limit 0 shows all)\n",
		        format_count(count - shown).text);
}

void write_top_diff(const struct comparison *comparison, FILE *out)
{
	const struct output_options *options = comparison->options;
	AUTO_VIEW struct view view = comparison_view(comparison, (struct view_style){0});
	AUTO_FREE struct change *changes = rank_changes(&view);
	AUTO_FREE char *normalization = describe_normalization(comparison);
	struct total_change total = total_change_of(comparison, &view);
	AUTO_SENTENCES struct sentences sentences = describe_total_change(comparison, &total);
	size_t significant = 0;

	while (significant < view.frames.count && changes[significant].significant)
		significant++;
	fputs("Before  ", out);
	put_table_heading(&comparison->before, out);
	fputs("After   ", out);
	put_table_heading(&comparison->after, out);
	fprintf(out, "%s.\n", normalization);
	for (size_t i = 0; i < sentences.count; i++)
		fprintf(out, "%s\n", sentences.items[i]);
	fputc('\n', out);
	if (significant == 0 && total.is_significant) {
		fputs(total.compares_shares
		              ? "The total changed, but no function's share of it did. If both "
		                "sides "
		                "are the same work, give --normalize run.\n"
		              : "The total changed, but no one function by more than its noise.\n",
		      out);
	} else if (significant == 0) {
		fputs("Nothing changed by more than sampling noise explains.\n", out);
	} else {
		fputs("Changed by more than sampling noise explains:\n", out);
		put_changes(&view, changes, significant,
		            rows_to_show(options, significant, DEFAULT_TABLE_ROWS), out);
	}

	size_t rest = view.frames.count - significant;
	if (rest == 0 || (significant == 0 && options->limit < 0))
		return;
	fputs("\nWithin sampling noise:\n", out);
	put_changes(&view, changes + significant, rest, rows_to_show(options, rest, NOISE_ROWS),
	            out);
}
