#include "report/write/graph.h"

#include <math.h>

#include "report/order.h"

struct function *count_functions(const struct view *view)
{
	struct function *functions = allocate(view->frames.count, sizeof(*functions));
	AUTO_FREE uint32_t *last_path = allocate(view->frames.count, sizeof(*last_path));

	for (uint32_t id = 0; id < view->paths.count; id++) {
		struct stack path = view_path(view, id);
		const struct amount *amount = &view->amounts.items[id];
		amount_add(&functions[path.frames[path.depth - 1]].flat, amount);
		for (size_t i = 0; i < path.depth; i++) {
			if (last_path[path.frames[i]] != id + 1)
				amount_add(&functions[path.frames[i]].cum, amount);
			last_path[path.frames[i]] = id + 1;
		}
	}
	return functions;
}

struct function *count_changes(const struct view *view)
{
	size_t count = view->frames.count;
	struct function *functions = count_functions(view);

	for (struct function *each = functions; each < functions + count; each++)
		each->significant = diff_is_significant(&each->flat, &view->total, count) ||
		                    diff_is_significant(&each->cum, &view->total, count);
	return functions;
}

/* Outside a comparison `before` is 0. */
static int largest_first(const struct amount *first, const struct amount *second)
{
	return COMPARE(fabs(second->value - second->before), fabs(first->value - first->before));
}

struct table {
	const struct view *view;
	const struct function *functions;
	enum sort_order order;
};

static int compare_functions(const void *left, const void *right, void *context)
{
	const struct table *table = context;
	uint32_t first = *(const uint32_t *)left;
	uint32_t second = *(const uint32_t *)right;
	const struct function *functions = table->functions;
	int by_flat = largest_first(&functions[first].flat, &functions[second].flat);
	int by_cum = largest_first(&functions[first].cum, &functions[second].cum);
	int order = COMPARE(functions[second].significant, functions[first].significant);

	if (!order && table->order != SORT_NAME)
		order = table->order == SORT_FLAT ? by_flat ?: by_cum : by_cum ?: by_flat;
	return order ?: strcmp(view_name(table->view, first), view_name(table->view, second));
}

uint32_t *order_functions(const struct view *view, const struct function *functions,
                          enum sort_order order)
{
	return sorted_ids(view->frames.count, compare_functions,
	                  &(struct table){view, functions, order});
}

struct call_counter {
	struct calls calls;
	struct intern pairs;
	VECTOR(uint32_t) last_path; /* For each call. */
};

static void add_call(struct call_counter *counter, struct call call, uint32_t path)
{
	uint32_t id = intern_add(&counter->pairs, &call, offsetof(struct call, weight));

	if (id == counter->calls.count) {
		VECTOR_PUSH(counter->calls, call);
		VECTOR_PUSH(counter->last_path, path);
	} else if (counter->last_path.items[id] != path) {
		counter->calls.items[id].weight += call.weight;
		counter->calls.items[id].indirect |= call.indirect;
		counter->last_path.items[id] = path;
	}
}

static int compare_calls(const void *left, const void *right, void *context)
{
	const struct call *first = left;
	const struct call *second = right;
	int order = COMPARE(second->weight, first->weight);

	order = order
	                ?: strcmp(view_name(context, first->caller),
	                          view_name(context, second->caller));
	return order
	               ?: strcmp(view_name(context, first->callee),
	                         view_name(context, second->callee));
}

struct calls count_calls(const struct view *view, const bool *kept)
{
	struct call_counter counter = {0};

	for (uint32_t id = 0; id < view->paths.count; id++) {
		struct stack path = view_path(view, id);
		struct call call = {.caller = INTERN_ABSENT,
		                    .weight = view->amounts.items[id].value};
		for (size_t i = 0; i < path.depth; i++) {
			call.callee = path.frames[i];
			if (kept && !kept[call.callee]) {
				call.indirect = true;
				continue;
			}
			if (call.caller != INTERN_ABSENT && call.caller != call.callee)
				add_call(&counter, call, id);
			call.caller = call.callee;
			call.indirect = false;
		}
	}
	intern_deinit(&counter.pairs);
	free(counter.last_path.items);
	if (counter.calls.count > 1)
		qsort_r(counter.calls.items, counter.calls.count, sizeof(struct call),
		        compare_calls, (void *)view);
	return counter.calls;
}
