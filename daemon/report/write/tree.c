/* The processes of a command, each under its parent, with what it used and how long it took. */
#include "base/clock.h"
#include "profile/range.h"
#include "report/order.h"
#include "report/write/table.h"

#define DEEPEST_INDENT 40

/* Links are indices, and 0 is a root above all, which is no process. */
struct node {
	uint32_t pid, comm;
	uint32_t parent, first_child, next_sibling;
	struct span life;
	bool has_exited, is_shown;
	double own, with_children;
};

struct tree {
	const struct report *report;
	VECTOR(struct node) nodes; /* In the order of their starts. */
	struct intern pids;
	VECTOR(uint32_t) latest; /* For each of `pids`, its latest node. */
	VECTOR(uint32_t) earlier; /* For each node, the one before it with the same pid. */
};

int check_tree(const struct profile *profile, struct error *error)
{
	for (size_t i = 0; i < profile->totals.count; i++)
		if (total_is_mark(&profile->totals.items[i]))
			return 0;
	return fail(error, -EINVAL,
	            "a tree needs the capture of a command, or its .ember file: for other profiles "
	            "use --format groups --by pid");
}

static uint32_t *latest_of(struct tree *tree, uint32_t pid)
{
	uint32_t id = intern_add(&tree->pids, &pid, sizeof(pid));

	if (id == tree->latest.count)
		VECTOR_PUSH(tree->latest, 0);
	return &tree->latest.items[id];
}

static int by_time(const void *left, const void *right)
{
	const struct process_mark *one = &((const struct total *)left)->mark;
	const struct process_mark *other = &((const struct total *)right)->mark;

	return COMPARE(one->time, other->time) ?: COMPARE(one->has_exited, other->has_exited);
}

static void add_mark(struct tree *tree, const struct total *total, int64_t end)
{
	const uint32_t *labels = profile_labels(tree->report->whole, total->labels)->value;
	int64_t time = (int64_t)MIN(total->mark.time, INT64_MAX);
	uint32_t index = *latest_of(tree, labels[LABEL_PID]);

	if (!index || tree->nodes.items[index].has_exited) {
		VECTOR_PUSH(tree->earlier, index);
		index = tree->nodes.count;
		VECTOR_PUSH(tree->nodes,
		            (struct node){labels[LABEL_PID],
		                          .parent = *latest_of(tree, total->mark.parent_pid),
		                          .life = {time, MAX(end, time)}});
		*latest_of(tree, labels[LABEL_PID]) = index;
	}

	struct node *node = &tree->nodes.items[index];
	node->comm = labels[LABEL_COMM] ?: node->comm;
	node->has_exited = total->mark.has_exited;
	if (node->has_exited)
		node->life.end = time;
}

static void add_processes(struct tree *tree)
{
	const struct profile *profile = tree->report->whole;
	int64_t end =
		profile->covered.count ? profile->covered.items[profile->covered.count - 1].end : 0;
	VECTOR(struct total) marks = {0};

	for (size_t i = 0; i < profile->totals.count; i++)
		if (total_is_mark(&profile->totals.items[i]))
			VECTOR_PUSH(marks, profile->totals.items[i]);
	sort_array(marks.items, marks.count, sizeof(*marks.items), by_time);
	VECTOR_PUSH(tree->nodes, (struct node){0});
	VECTOR_PUSH(tree->earlier, 0);
	for (size_t i = 0; i < marks.count; i++)
		add_mark(tree, &marks.items[i], end);
	free(marks.items);
}

static void add_samples(struct tree *tree)
{
	const struct profile *profile = tree->report->profile;
	struct node *nodes = tree->nodes.items;

	for (const struct row *row = profile->rows.items;
	     row < profile->rows.items + profile->rows.count; row++) {
		uint32_t index =
			*latest_of(tree, profile_labels(profile, row->labels)->value[LABEL_PID]);
		while (tree->earlier.items[index] && row->time < nodes[index].life.start)
			index = tree->earlier.items[index];
		nodes[index].own += measure_row(&tree->report->measure, row);
	}
	for (size_t i = tree->nodes.count; i-- > 1;) {
		nodes[i].with_children += nodes[i].own;
		nodes[nodes[i].parent].with_children += nodes[i].with_children;
	}
}

static int longest_first(const void *left, const void *right, void *context)
{
	const struct node *nodes = context;
	struct span one = nodes[*(const uint32_t *)left].life,
		    other = nodes[*(const uint32_t *)right].life;

	return COMPARE(other.end - other.start, one.end - one.start);
}

/* Links the longest-lived processes and their ancestors into the tree. Returns their number. */
static size_t link_shown(struct tree *tree)
{
	struct node *nodes = tree->nodes.items;
	AUTO_FREE uint32_t *order = sorted_ids(tree->nodes.count, longest_first, nodes);
	size_t most =
		rows_to_show(tree->report->options, tree->nodes.count, 2 * DEFAULT_TABLE_ROWS);
	size_t shown = 0;

	for (size_t i = 0; i < tree->nodes.count && shown < most; i++)
		for (uint32_t at = order[i]; at && !nodes[at].is_shown;
		     at = nodes[at].parent, shown++)
			nodes[at].is_shown = true;
	for (size_t i = tree->nodes.count; i-- > 1;) {
		if (!nodes[i].is_shown)
			continue;
		nodes[i].next_sibling = nodes[nodes[i].parent].first_child;
		nodes[nodes[i].parent].first_child = i;
	}
	return shown;
}

static struct short_text format_use(const struct measure *measure, double value)
{
	return measure->frequency > 0         ? format_waited(value * SECOND / measure->frequency)
	       : measure->kind == SHOWN_BYTES ? format_size(value)
	                                      : measure_number(measure, value);
}

static void put_node(const struct tree *tree, const struct node *node, size_t depth, FILE *out)
{
	const struct measure *measure = &tree->report->measure;

	fprintf(out, "%9s %9s%c %9s %9s %8u  %*s%s\n",
	        format_waited(node->life.start - tree->nodes.items[1].life.start).text,
	        format_waited(node->life.end - node->life.start).text, node->has_exited ? ' ' : '+',
	        format_use(measure, node->own).text, format_use(measure, node->with_children).text,
	        node->pid, 2 * (int)MIN(depth, DEEPEST_INDENT), "",
	        profile_string(tree->report->whole, node->comm));
}

void write_tree(const struct report *report, FILE *out)
{
	struct tree tree = {report};

	add_processes(&tree);
	add_samples(&tree);
	put_table_heading(report, out);

	size_t shown = link_shown(&tree), depth = 0;
	if (shown + 1 < tree.nodes.count)
		fprintf(out, "Showing the %zu longest of %s processes (--limit 0 shows all)\n",
		        shown, format_count(tree.nodes.count - 1).text);
	fprintf(out, "%9s %9s  %9s %9s %8s  %s\n", "start", "elapsed",
	        report->whole->info.type == PROFILE_CPU ? "cpu" : "own", "cum", "pid", "process");
	const struct node *nodes = tree.nodes.items;
	for (uint32_t at = nodes->first_child; at;) {
		put_node(&tree, &nodes[at], depth, out);
		if (nodes[at].first_child) {
			at = nodes[at].first_child;
			depth++;
			continue;
		}
		for (; at && !nodes[at].next_sibling; depth--)
			at = nodes[at].parent;
		at = nodes[at].next_sibling;
	}
	free(tree.nodes.items);
	free(tree.latest.items);
	free(tree.earlier.items);
	intern_deinit(&tree.pids);
}
