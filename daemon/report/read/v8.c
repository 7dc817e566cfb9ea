/* The profiles of Node.js, Deno and Chrome: .cpuprofile and .heapprofile. Each is a call tree. */
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "report/order.h"
#include "report/read/foreign.h"
#include "report/read/json.h"

#define NO_NODE INTERN_ABSENT
#define FILE_SCHEME "file://"

struct node {
	const json_t *json;
	uint32_t parent, frame;
	uint32_t outermost; /* The frame nearest the root, once `is_rooted`. */
	uint32_t stack; /* 0 until it is needed. */
	bool is_rooted;
};

struct tree {
	const struct input *input;
	struct profile *profile;
	struct intern ids; /* Maps the file's node ids to indices in `nodes`. */
	VECTOR(struct node) nodes;
	struct frame_list frames;
	double idle_samples;
};

static void tree_deinit(struct tree *tree)
{
	intern_deinit(&tree->ids);
	free(tree->nodes.items);
	free(tree->frames.items);
}

static const char *function_of(const json_t *node)
{
	return json_text_at(json_object_get(node, "callFrame"), "functionName");
}

/* "work (app.js:10)", as in Ember's own profiles of Node.js. The root has no frame. */
static uint32_t add_frame(struct profile *profile, const json_t *node)
{
	const json_t *call = json_object_get(node, "callFrame");
	const char *function = *function_of(node) ? function_of(node) : "(anonymous)";
	const char *url = json_text_at(call, "url");
	struct frame frame = {.kind = FRAME_JIT};
	double line;

	if (text_equal(function, "(root)") && !*url)
		return 0;
	url += text_starts_with(url, FILE_SCHEME) ? strlen(FILE_SCHEME) : 0;

	const char *script = text_starts_with(url, "node:") ? url : text_basename(url);
	AUTO_FREE char *name = !*url ? copy_text(function)
	                       : json_to_amount(json_object_get(call, "lineNumber"), &line)
	                               ? format_text("%s (%s:%.0f)", function, script, line + 1)
	                               : format_text("%s (%s)", function, script);
	frame.name = profile_add_string(profile, name);
	frame.file = profile_add_string(profile, url);
	return foreign_add_frame(profile, frame);
}

static void add_node(struct tree *tree, const json_t *json, uint32_t parent)
{
	VECTOR_PUSH(tree->nodes, (struct node){json, parent, add_frame(tree->profile, json)});
}

static uint32_t find_node(const struct tree *tree, const json_t *id)
{
	double number = json_number_value(id);

	return json_is_number(id) ? intern_find(&tree->ids, &number, sizeof(number)) : NO_NODE;
}

/* Sets `outermost` from here up to the first node that has it. False if the path is a loop. */
static bool find_root(struct tree *tree, uint32_t start)
{
	struct node *nodes = tree->nodes.items;
	struct frame_list *path = &tree->frames;
	uint32_t at = start;

	for (path->count = 0; at != NO_NODE && !nodes[at].is_rooted; at = nodes[at].parent) {
		if (path->count == tree->nodes.count)
			return false;
		VECTOR_PUSH(*path, at);
	}

	uint32_t outermost = at == NO_NODE ? 0 : nodes[at].outermost;
	for (size_t i = path->count; i-- > 0;) {
		struct node *node = &nodes[path->items[i]];
		node->outermost = outermost = outermost ?: node->frame;
		node->is_rooted = true;
	}
	return true;
}

/* Skips the middle of a stack that is too deep, or a long chain would take quadratic time. */
static uint32_t stack_of(struct tree *tree, uint32_t leaf)
{
	struct node *nodes = tree->nodes.items;
	uint32_t at = leaf;

	if (nodes[leaf].stack)
		return nodes[leaf].stack;
	tree->frames.count = 0;
	for (size_t steps = 0; at != NO_NODE && steps <= MAX_FOREIGN_FRAMES; steps++) {
		if (nodes[at].frame)
			VECTOR_PUSH(tree->frames, nodes[at].frame);
		at = nodes[at].parent;
	}
	if (at != NO_NODE && nodes[at].outermost)
		VECTOR_PUSH(tree->frames, nodes[at].outermost);
	reverse_ids(tree->frames.items, tree->frames.count);
	return nodes[leaf].stack = foreign_add_stack(tree->profile, &tree->frames);
}

static int add_row(struct tree *tree, uint32_t node, struct row row, struct error *error)
{
	if (node == NO_NODE)
		return json_damaged(tree->input, "a sample has no node", error);
	if (text_equal(function_of(tree->nodes.items[node].json), "(idle)")) {
		tree->idle_samples += row.count;
		return 0;
	}
	if (!find_root(tree, node))
		return json_damaged(tree->input, "a node is its own caller", error);
	row.stack = stack_of(tree, node);
	profile_add_row(tree->profile, row);
	return input_check_size(tree->input, tree->profile, error);
}

/* A node lists its children, or names its parent. */
static int link_nodes(struct tree *tree, const json_t *list, struct error *error)
{
	const json_t *node, *child;
	size_t i, j;

	json_array_foreach(list, i, node) {
		double id = json_number_value(json_object_get(node, "id"));
		if (intern_add(&tree->ids, &id, sizeof(id)) != i ||
		    !json_object_get(node, "callFrame"))
			return json_damaged(tree->input, "a node lacks a frame or an id of its own",
			                    error);
		add_node(tree, node, NO_NODE);
	}
	for (i = 0; i < tree->nodes.count; i++) {
		node = tree->nodes.items[i].json;
		if (json_object_get(node, "parent"))
			tree->nodes.items[i].parent =
				find_node(tree, json_object_get(node, "parent"));
		json_array_foreach(json_object_get(node, "children"), j, child) {
			uint32_t found = find_node(tree, child);
			if (found == NO_NODE)
				return json_damaged(tree->input, "a node's child is missing",
				                    error);
			tree->nodes.items[found].parent = i;
		}
	}
	return 0;
}

/* In microseconds. 0 for a time that cannot be held. */
static int64_t to_time(double microseconds)
{
	return microseconds > 0 && microseconds < (double)(INT64_MAX / 2 / MICROSECOND)
	               ? (int64_t)microseconds * MICROSECOND
	               : 0;
}

/* Uses the mean interval, which varies with load. Samples weigh the same, as in V8's hitCount. */
static void set_period(struct profile *profile, struct span span, double samples)
{
	profile_cover(profile, span);
	profile->info.type = PROFILE_CPU;
	profile->info.unit = WEIGHT_NANOSECONDS;
	profile->info.period = MAX((span.end - span.start) / MAX(samples, 1), 1);
}

static int add_samples(struct tree *tree, const json_t *file, struct span span, struct error *error)
{
	const json_t *samples = json_object_get(file, "samples");
	const json_t *steps = json_object_get(file, "timeDeltas");
	double time = json_number_value(json_object_get(file, "startTime"));
	const json_t *sample;
	size_t i;

	set_period(tree->profile, span, json_array_size(samples));
	json_array_foreach(samples, i, sample) {
		time += json_number_value(json_array_get(steps, i));
		struct row row = {steps ? to_time(time) : 0, .count = 1,
		                  .weight = tree->profile->info.period};
		TRY(add_row(tree, find_node(tree, sample), row, error));
	}
	return 0;
}

static int add_hits(struct tree *tree, struct span span, struct error *error)
{
	double total = 0, hits;

	for (size_t i = 0; i < tree->nodes.count; i++)
		if (json_to_amount(json_object_get(tree->nodes.items[i].json, "hitCount"), &hits))
			total += hits;
	set_period(tree->profile, span, total);
	for (size_t i = 0; i < tree->nodes.count; i++)
		if (json_to_amount(json_object_get(tree->nodes.items[i].json, "hitCount"), &hits) &&
		    hits > 0)
			TRY(add_row(tree, i,
			            (struct row){.count = hits,
			                         .weight = hits * tree->profile->info.period},
			            error));
	return 0;
}

int read_cpuprofile(const struct input *input, const json_t *file, struct profile *profile,
                    struct error *error)
{
	__attribute__((cleanup(tree_deinit))) struct tree tree = {input, profile};
	struct span span = {to_time(json_number_value(json_object_get(file, "startTime"))),
	                    to_time(json_number_value(json_object_get(file, "endTime")))};

	if (span.end <= span.start)
		return json_damaged(input, "it does not end after its start", error);
	TRY(link_nodes(&tree, json_object_get(file, "nodes"), error));
	TRY(json_object_get(file, "samples") ? add_samples(&tree, file, span, error)
	                                     : add_hits(&tree, span, error));
	if (tree.idle_samples > 0) {
		profile_format_note(profile,
		                    "samples in which the thread was idle are left out: %s",
		                    format_count(tree.idle_samples).text);
	}
	return 0;
}

int read_heapprofile(const struct input *input, const json_t *file, struct profile *profile,
                     struct error *error)
{
	__attribute__((cleanup(tree_deinit))) struct tree tree = {input, profile};

	profile->info.type = PROFILE_INUSE;
	profile->info.unit = WEIGHT_BYTES;
	add_node(&tree, json_object_get(file, "head"), NO_NODE);
	for (size_t i = 0; i < tree.nodes.count; i++) {
		const json_t *node = tree.nodes.items[i].json, *child;
		double bytes;
		size_t j;
		if (!json_to_amount(json_object_get(node, "selfSize"), &bytes))
			return json_damaged(input, "a node has no size", error);
		if (bytes > 0)
			TRY(add_row(&tree, i, (struct row){.count = 1, .weight = bytes}, error));
		json_array_foreach(json_object_get(node, "children"), j, child)
			add_node(&tree, child, i);
	}
	return 0;
}
