/* A call graph for Graphviz, pruned and weighted by the rules that pprof uses. */
#include <math.h>

#include "base/text.h"
#include "report/order.h"
#include "report/write/graph.h"
#include "report/write/table.h"

#define DEFAULT_NODES 80
#define NODE_FRACTION 0.005
#define EDGE_FRACTION 0.001
#define LONGEST_LABEL 60
/* Finding redundant edges takes time that grows with the square of their number. */
#define MOST_EDGES_TO_SIMPLIFY 2000

struct picture {
	const struct report *report;
	const struct view *view;
	const struct function *functions;
	bool *kept;
	double largest_flat;
};

struct spread {
	double total, weighted_logs;
};

static void spread_add(struct spread *spread, double weight)
{
	spread->total += weight;
	spread->weighted_logs += weight > 0 ? weight * log2(weight) : 0;
}

/* In bits. A function with no edges on this side, a root or a leaf, scores 1. */
static double entropy(struct spread spread, double own)
{
	if (spread.total == 0)
		return 1;
	spread_add(&spread, own);
	return log2(spread.total) - spread.weighted_logs / spread.total;
}

static int highest_first(const void *left, const void *right, void *context)
{
	const double *scores = context;

	return COMPARE(scores[*(const uint32_t *)right], scores[*(const uint32_t *)left]);
}

/* Prefer functions where paths branch or join to those in a straight chain. */
static void keep_most_telling(struct picture *picture, size_t limit)
{
	size_t count = picture->view->frames.count;
	AUTO_CALLS struct calls calls = count_calls(picture->view, picture->kept);
	AUTO_FREE struct spread *in = allocate(count, sizeof(*in));
	AUTO_FREE struct spread *out = allocate(count, sizeof(*out));
	AUTO_FREE double *scores = allocate(count, sizeof(*scores));

	for (size_t i = 0; i < calls.count; i++) {
		spread_add(&in[calls.items[i].callee], calls.items[i].weight);
		spread_add(&out[calls.items[i].caller], calls.items[i].weight);
	}
	for (size_t i = 0; i < count; i++) {
		double flat = picture->functions[i].flat.value;
		double bits = entropy(in[i], 0) + entropy(out[i], flat);
		scores[i] = picture->kept[i] ? bits * picture->functions[i].cum.value + flat : -1;
	}
	AUTO_FREE uint32_t *order = sorted_ids(count, highest_first, scores);
	for (size_t i = limit; i < count; i++)
		picture->kept[order[i]] = false;
}

static bool has_other_path(const struct calls *calls, const struct call *direct, size_t frame_count)
{
	AUTO_FREE bool *reached = allocate(frame_count, sizeof(*reached));

	reached[direct->caller] = true;
	for (bool grew = true; grew && !reached[direct->callee];) {
		grew = false;
		for (const struct call *call = calls->items; call < calls->items + calls->count;
		     call++)
			if (call != direct && call->weight > 0 && reached[call->caller] &&
			    !reached[call->callee])
				reached[call->callee] = grew = true;
	}
	return reached[direct->callee];
}

/* Drops light edges, and zeroes dotted ones that another path makes redundant, lightest first. */
static void prune_calls(struct calls *calls, const struct view *view)
{
	AUTO_FREE bool *has_lighter_solid = allocate(view->frames.count, sizeof(bool));

	while (calls->count > 0 &&
	       calls->items[calls->count - 1].weight < floor(view->total.value * EDGE_FRACTION))
		calls->count--;
	for (size_t i = calls->count; calls->count <= MOST_EDGES_TO_SIMPLIFY && i-- > 0;) {
		struct call *call = &calls->items[i];
		has_lighter_solid[call->callee] |= !call->indirect;
		if (!has_lighter_solid[call->callee] &&
		    has_other_path(calls, call, view->frames.count))
			call->weight = 0;
	}
}

/* Graphviz reads both backslash escapes and HTML entities in a label. */
static void put_escaped(const char *text, FILE *out)
{
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			fputc('\\', out);
		if (*text == '&')
			fputs("&amp;", out);
		else
			fputc(*text, out);
	}
}

/* From grey for a small share to red for all. */
static void put_heat(const char *attribute, double share, bool is_fill, FILE *out)
{
	fprintf(out, " %s=\"%.3f %.3f %.3f\"", attribute, 0.1 * (1 - sqrt(share)),
	        fmin(share * 5, 1) * (is_fill ? 0.12 : 1), is_fill ? 0.96 : 0.7);
}

static void put_node(const struct picture *picture, uint32_t frame, FILE *out)
{
	const struct measure *measure = &picture->report->measure;
	const char *name = view_name(picture->view, frame);
	double flat = picture->functions[frame].flat.value;
	double cum = picture->functions[frame].cum.value;
	double total = picture->report->total;
	char label[LONGEST_LABEL + 1];

	text_clean(label, sizeof(label), name, strlen(name));
	fprintf(out, "N%u [label=\"", frame);
	put_escaped(label, out);
	fputs("\\n", out);
	put_escaped(measure_words(measure, flat).text, out);
	fprintf(out, " (%.2f%%)", percent(flat, total));
	if (cum != flat) {
		fputs("\\nof ", out);
		put_escaped(measure_words(measure, cum).text, out);
		fprintf(out, " (%.2f%%)", percent(cum, total));
	}
	fputs("\" tooltip=\"", out);
	put_escaped(name, out);
	fprintf(out, "\" fontsize=%.0f",
	        8 + (flat > 0 ? ceil(16 * sqrt(flat / picture->largest_flat)) : 0));
	put_heat("color", fmin(cum / total, 1), false, out);
	put_heat("fillcolor", fmin(cum / total, 1), true, out);
	fputs("]\n", out);
}

static void put_edge(const struct picture *picture, const struct call *call, FILE *out)
{
	double share = fmin(call->weight / picture->report->total, 1);

	fprintf(out, "N%u -> N%u [label=\" %s\" weight=%.0f penwidth=%.0f", call->caller,
	        call->callee, measure_number(&picture->report->measure, call->weight).text,
	        1 + floor(share * 100), 1 + floor(share * 5));
	put_heat("color", share, false, out);
	fputs(call->indirect ? " style=dotted]\n" : "]\n", out);
}

static void put_legend(const struct picture *picture, size_t shown, FILE *out)
{
	AUTO_FREE char *headline = report_headline(picture->report);
	AUTO_FREE char *filters = describe_filters(&picture->report->options->filter);

	fputs("labelloc=t labeljust=l fontname=\"sans-serif\" label=\"", out);
	put_escaped(headline, out);
	fprintf(out, "\\lShowing %zu of %zu functions. A dotted call passes through others.\\l",
	        shown, picture->view->frames.count);
	put_escaped(filters, out);
	fputs("\\l\"\n", out);
}

void write_dot(const struct report *report, FILE *out)
{
	AUTO_VIEW struct view view = report_view(report, (struct view_style){0});
	size_t count = view.frames.count;
	AUTO_FREE struct function *functions = count_functions(&view);
	AUTO_FREE bool *kept = allocate(count, sizeof(*kept));
	struct picture picture = {report, &view, functions, kept};
	size_t shown = 0;

	for (size_t i = 0; i < count; i++)
		kept[i] = functions[i].cum.value >= floor(view.total.value * NODE_FRACTION);
	keep_most_telling(&picture, rows_to_show(report->options, count, DEFAULT_NODES));
	for (size_t i = 0; i < count; i++) {
		shown += kept[i];
		if (kept[i])
			picture.largest_flat = fmax(picture.largest_flat, functions[i].flat.value);
	}
	AUTO_CALLS struct calls calls = count_calls(&view, kept);
	prune_calls(&calls, &view);

	fputs("digraph profile {\n", out);
	put_legend(&picture, shown, out);
	fputs("node [shape=box style=filled fontname=\"sans-serif\"]\n"
	      "edge [fontname=\"sans-serif\" fontsize=10]\n",
	      out);
	for (uint32_t frame = 0; frame < count; frame++)
		if (kept[frame])
			put_node(&picture, frame, out);
	for (size_t i = 0; i < calls.count; i++)
		if (calls.items[i].weight > 0)
			put_edge(&picture, &calls.items[i], out);
	fputs("}\n", out);
}
