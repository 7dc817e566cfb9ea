/* Folded stacks, as flamegraph.pl and speedscope read them. */
#include "report/order.h"
#include "report/report.h"

/* The next two bytes of the line: after a name comes ';', or after the leaf a space and a digit. */
static int next_two_bytes(const uint8_t *rest, bool is_leaf)
{
	if (*rest)
		return rest[0] << 8 | rest[1];
	return is_leaf ? ' ' << 8 | '0' : ';' << 8;
}

/* The byte order of whole lines, which `sort`, `join` and `comm` expect under LC_ALL=C. */
static int compare_lines(const void *left, const void *right, void *context)
{
	const struct view *view = context;
	struct stack first = view_path(view, *(const uint32_t *)left);
	struct stack second = view_path(view, *(const uint32_t *)right);
	size_t depth = common_depth(first, second);

	if (depth == first.depth || depth == second.depth)
		return COMPARE(first.depth, second.depth);

	const uint8_t *one = (const uint8_t *)view_name(view, first.frames[depth]);
	const uint8_t *other = (const uint8_t *)view_name(view, second.frames[depth]);
	for (; *one && *one == *other; one++)
		other++;
	return COMPARE(next_two_bytes(one, depth + 1 == first.depth),
	               next_two_bytes(other, depth + 1 == second.depth));
}

static void put_stack(const struct view *view, struct stack path, struct buffer *line, FILE *out)
{
	line->size = 0;
	for (size_t i = 0; i < path.depth; i++) {
		uint32_t name = view->frames.items[path.frames[i]].name;
		buffer_append(line, intern_key(&view->names, name),
		              intern_key_size(&view->names, name) + 1);
		line->data[line->size - 1] = ';';
	}
	fwrite(line->data, 1, line->size - 1, out);
}

static void put_lines(const struct view *view, const struct measure *measure, bool is_diff,
                      FILE *out)
{
	AUTO_FREE uint32_t *order = sorted_ids(view->paths.count, compare_lines, view);
	AUTO_BUFFER struct buffer line = {0};
	struct amount carry = {0};

	for (uint32_t i = 0; i < view->paths.count && !ferror(out); i++) {
		struct amount amount = view->amounts.items[order[i]];
		if (!measure->keeps_fractions) {
			amount.value = round_keeping_total(amount.value, &carry.value);
			amount.before = round_keeping_total(amount.before, &carry.before);
		}
		if (amount.value + amount.before == 0)
			continue;
		put_stack(view, view_path(view, order[i]), &line, out);
		if (is_diff)
			fprintf(out, " %s", format_decimal(amount.before).text);
		fprintf(out, " %s\n", format_decimal(amount.value).text);
	}
}

static struct view_style folded_style(const struct output_options *options)
{
	return (struct view_style){.comm_root = true,
	                           .limited = true,
	                           .folded_names = true,
	                           .reversed = options->reverse};
}

void write_folded(const struct report *report, FILE *out)
{
	AUTO_VIEW struct view view = report_view(report, folded_style(report->options));

	put_lines(&view, &report->measure, false, out);
}

void write_folded_diff(const struct comparison *comparison, FILE *out)
{
	AUTO_VIEW struct view view = comparison_view(comparison, folded_style(comparison->options));

	put_lines(&view, &comparison->after.measure, true, out);
}
