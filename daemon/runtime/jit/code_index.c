#include "runtime/jit/code_index.h"

#include <string.h>

#include "model/budget.h"

#define MAX_REPLACED 8192

static uint64_t end_of(const struct code_range *range)
{
	return range->start + range->size;
}

static struct code_range part_of(struct code_range range, uint64_t start, uint64_t end)
{
	range.start = start;
	range.size = end - start;
	return range;
}

void code_index_deinit(struct code_index *index)
{
	free(index->current.items);
	free(index->replaced.items);
	*index = (struct code_index){0};
}

size_t code_index_memory(const struct code_index *index)
{
	return index->current.capacity * sizeof(struct code_range) +
	       index->replaced.capacity * sizeof(struct replaced_range);
}

static void remember(struct code_index *index, struct code_range range, int64_t died)
{
	if (died < index->horizon)
		return;
	if (index->replaced.count == MAX_REPLACED) {
		index->replaced.count /= 2;
		memcpy(index->replaced.items, index->replaced.items + index->replaced.count,
		       index->replaced.count * sizeof(struct replaced_range));
	}
	VECTOR_PUSH(index->replaced, (struct replaced_range){range, died});
}

/* Lays `newer` over `older`, and frees both. */
static struct code_ranges overlay(struct code_index *index, struct code_ranges older,
                                  struct code_ranges newer)
{
	struct code_ranges result = {0};
	size_t next = 0;

	RESERVE(result.items, result.capacity, older.count + newer.count);
	for (size_t i = 0; i < newer.count; i++) {
		const struct code_range *top = &newer.items[i];
		while (next < older.count && older.items[next].start < end_of(top)) {
			struct code_range *old = &older.items[next];
			uint64_t from = MAX(old->start, top->start);
			uint64_t to = MIN(end_of(old), end_of(top));
			if (old->start < top->start)
				VECTOR_PUSH(result, part_of(*old, old->start, MIN(from, to)));
			if (from < to)
				remember(index, part_of(*old, from, to), top->born);
			if (end_of(old) > end_of(top))
				*old = part_of(*old, end_of(top), end_of(old));
			else
				next++;
		}
		VECTOR_PUSH(result, *top);
	}
	for (; next < older.count; next++)
		VECTOR_PUSH(result, older.items[next]);
	free(older.items);
	free(newer.items);
	return result;
}

/* A merge sort, in which later ranges hide earlier ones. */
/* NOLINTNEXTLINE(misc-no-recursion): it halves `count`. */
static struct code_ranges flatten(struct code_index *index, const struct code_range *ranges,
                                  size_t count)
{
	size_t in_order = 1;

	while (in_order < count && ranges[in_order].start >= end_of(&ranges[in_order - 1]))
		in_order++;
	if (in_order == count) {
		struct code_range *copy = reallocate(NULL, count, sizeof(*copy));
		return (struct code_ranges){memcpy(copy, ranges, count * sizeof(*copy)), count,
		                            count};
	}
	struct code_ranges older = flatten(index, ranges, count / 2);
	return overlay(index, older, flatten(index, ranges + count / 2, count - count / 2));
}

/* A range whose name has been read has most likely been sampled, so it outlasts the others. */
static void keep_newest(struct code_ranges *ranges, uint32_t newest, uint32_t window)
{
	size_t kept = 0;

	for (size_t i = 0; i < ranges->count; i++)
		if (newest - ranges->items[i].serial < window || (ranges->items[i].name && window))
			ranges->items[kept++] = ranges->items[i];
	ranges->count = kept;
}

void code_index_add(struct code_index *index, const struct code_range *ranges, size_t count)
{
	/* Half the budget, since adding holds the old ranges and the new in memory at once. */
	size_t most = MIN(budget_share(SHARE_ONE_TABLE) / 2 / sizeof(*ranges), MAX_CODE_RANGES);

	if (count == 0)
		return;
	index->current = overlay(index, index->current, flatten(index, ranges, count));
	for (uint32_t window = most * 3 / 4; index->current.count > most; window /= 2)
		keep_newest(&index->current, ranges[count - 1].serial, window);
}

void code_index_end_all(struct code_index *index, int64_t time)
{
	size_t kept = 0;

	for (size_t i = 0; i < index->replaced.count; i++)
		if (index->replaced.items[i].range.name)
			index->replaced.items[kept++] = index->replaced.items[i];
	index->replaced.count = kept;
	for (size_t i = 0; i < index->current.count; i++)
		if (index->current.items[i].name)
			remember(index, index->current.items[i], time);
	index->current.count = 0;
}

void code_index_advance(struct code_index *index, int64_t horizon)
{
	size_t kept = 0;

	index->horizon = horizon;
	for (size_t i = 0; i < index->replaced.count; i++)
		if (index->replaced.items[i].died >= horizon)
			index->replaced.items[kept++] = index->replaced.items[i];
	index->replaced.count = kept;
}

void code_index_forget_names(struct code_index *index)
{
	for (size_t i = 0; i < index->current.count; i++)
		index->current.items[i].name = 0;
	for (size_t i = 0; i < index->replaced.count; i++)
		index->replaced.items[i].range.name = 0;
}

static int compare_to_range(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct code_range *range = item;

	return address < range->start ? -1 : address >= end_of(range);
}

/* Prefers the newest range created by `time`; failing that, the first created after it. */
static bool is_better(const struct code_range *range, const struct code_range *rival, int64_t time)
{
	if (range->serial > rival->serial)
		return range->born <= time;
	return rival->born > time;
}

struct code_range *code_index_find(const struct code_index *index, uint64_t address, int64_t time)
{
	struct code_range *found = NULL;

	if (index->current.count)
		found = bsearch(&address, index->current.items, index->current.count,
		                sizeof(*found), compare_to_range);
	if (found && found->born <= time)
		return found;
	for (size_t i = 0; i < index->replaced.count; i++) {
		struct replaced_range *old = &index->replaced.items[i];
		if (old->died > time && compare_to_range(&address, &old->range) == 0 &&
		    (!found || is_better(&old->range, found, time)))
			found = &old->range;
	}
	return found;
}
