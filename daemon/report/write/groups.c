/* A total for each combination of the --by keys. */
#include "report/labels.h"
#include "report/order.h"
#include "report/write/table.h"

#define WIDEST_KEY 40

struct groups {
	struct root_keys keys;
	struct intern names; /* Of single keys. */
	struct intern combinations; /* Each is an array of ids in `names`. */
	VECTOR(double) totals;
};

static uint32_t add_group(struct groups *groups, const struct profile *profile,
                          const struct row *row)
{
	uint32_t combination[LABEL_COUNT];
	struct stack stack = profile_stack(profile, row->stack);

	for (size_t i = 0; i < groups->keys.count; i++) {
		char name[ROOT_NAME_SIZE];
		const char *text = name;
		if (!row_has_roots(profile, row) ||
		    (stack.depth && root_is_in_stack(profile, row->labels, &groups->keys.keys[i])))
			text = profile_string(profile,
			                      profile_frame(profile, stack.frames[0])->name);
		else
			root_name(profile, row->labels, &groups->keys.keys[i], name);
		combination[i] = intern_add(&groups->names, text, strlen(text));
	}

	uint32_t id = intern_add(&groups->combinations, combination,
	                         groups->keys.count * sizeof(*combination));
	if (id == groups->totals.count)
		VECTOR_PUSH(groups->totals, 0);
	return id;
}

static int largest_first(const void *left, const void *right, void *context)
{
	const double *totals = context;

	return COMPARE(totals[*(const uint32_t *)right], totals[*(const uint32_t *)left]);
}

static const char *name_in(const struct groups *groups, uint32_t group, size_t key)
{
	return intern_key(&groups->names,
	                  ((const uint32_t *)intern_key(&groups->combinations, group))[key]);
}

void write_groups(const struct report *report, FILE *out)
{
	const struct profile *profile = report->profile;
	struct groups groups = {report->options->by.given ? report->options->by
	                                                  : (struct root_keys){{{LABEL_COMM}}, 1},
	                        .names.holds_text = true};
	AUTO_FREE uint32_t *by_labels = allocate(profile->label_sets.count, sizeof(*by_labels));
	int width = column_width(&report->measure, report->total);
	int widths[LABEL_COUNT] = {0};

	for (const struct row *row = profile->rows.items;
	     row < profile->rows.items + profile->rows.count; row++) {
		if (!by_labels[row->labels] || !row->labels)
			by_labels[row->labels] = add_group(&groups, profile, row) + 1;
		groups.totals.items[by_labels[row->labels] - 1] +=
			measure_row(&report->measure, row);
	}
	put_table_heading(report, out);

	AUTO_FREE uint32_t *order =
		sorted_ids(groups.totals.count, largest_first, groups.totals.items);
	size_t shown = announce_rows(report, groups.totals.count, "groups", out);
	fprintf(out, "%*s %7s", width, "total", "total%");
	for (size_t key = 0; key < groups.keys.count; key++) {
		const char *title = root_key_title(&groups.keys.keys[key]);
		for (size_t i = 0; i < shown && key + 1 < groups.keys.count; i++)
			widths[key] =
				MAX(widths[key],
			            (int)MAX(strnlen(name_in(&groups, order[i], key), WIDEST_KEY),
			                     strlen(title)));
		fprintf(out, "  %-*s", widths[key], title);
	}
	for (size_t i = 0; i < shown; i++) {
		double total = groups.totals.items[order[i]];
		fprintf(out, "\n%*s %6.2f%%", width, measure_number(&report->measure, total).text,
		        percent(total, report->total));
		for (size_t key = 0; key < groups.keys.count; key++)
			fprintf(out, "  %-*s", widths[key], name_in(&groups, order[i], key));
	}
	fputc('\n', out);
	intern_deinit(&groups.names);
	intern_deinit(&groups.combinations);
	free(groups.totals.items);
}
