#include "store/block.h"

#include <math.h>

#include "profile/range.h"

#define DIGIT_BITS 11
#define MAX_BLOCK_NOTES 16

const struct level_info levels[LEVEL_COUNT] = {
	[LEVEL_FRESH] = {MILLISECOND, MINUTE, true},
	[LEVEL_EXACT] = {MILLISECOND, MINUTE, true},
	[LEVEL_FINE] = {10 * SECOND, 5 * MINUTE},
	[LEVEL_COARSE] = {5 * MINUTE, MAX_WINDOW},
};

void span_list_add(struct span_list *list, struct span span)
{
	if (span_is_empty(span))
		return;
	if (list->count > 0 && list->items[list->count - 1].end == span.start)
		list->items[list->count - 1].end = span.end;
	else
		VECTOR_PUSH(*list, span);
}

void block_deinit(struct block *block)
{
	free(block->covered.items);
	free(block->notes.items);
	free(block->rows.items);
	buffer_deinit(&block->traces);
}

static size_t add_trace(struct block *block, const struct trace_ids *ids)
{
	if (!trace_ids_are_set(ids) || !block_level(&block->key).is_exact)
		return 0;
	buffer_append(&block->traces, ids, sizeof(*ids));
	return block->traces.size - sizeof(*ids) + 1;
}

struct block block_for_window(struct block_key key)
{
	key.span.start -= key.span.start % levels[key.level].window;
	key.span.end = key.span.start + levels[key.level].window;
	return (struct block){.key = key};
}

void block_add_note(struct block *block, uint32_t note)
{
	for (size_t i = 0; i < block->notes.count; i++)
		if (block->notes.items[i] == note)
			return;
	if (block->notes.count < MAX_BLOCK_NOTES)
		VECTOR_PUSH(block->notes, note);
}

static uint32_t field_at(const struct block_row *row, size_t offset)
{
	return *(const uint32_t *)((const char *)row + offset);
}

/* A stable radix sort: on a large host, qsort here would be most of what history costs. */
static void sort_by_field(struct block_row *rows, size_t count, size_t offset)
{
	const uint32_t mask = (1U << DIGIT_BITS) - 1;
	AUTO_FREE struct block_row *spare = reallocate(NULL, count, sizeof(*rows));
	struct block_row *from = rows;
	struct block_row *to = spare;
	uint32_t varying = 0;

	for (size_t i = 0; i < count; i++)
		varying |= field_at(&rows[i], offset) ^ field_at(&rows[0], offset);
	for (unsigned shift = 0; shift < 32 && varying >> shift; shift += DIGIT_BITS) {
		uint32_t starts[(1U << DIGIT_BITS) + 1] = {0};
		for (size_t i = 0; i < count; i++)
			starts[(field_at(&from[i], offset) >> shift & mask) + 1]++;
		for (uint32_t digit = 0; digit < mask; digit++)
			starts[digit + 1] += starts[digit];
		for (size_t i = 0; i < count; i++)
			to[starts[field_at(&from[i], offset) >> shift & mask]++] = from[i];
		to = from;
		from = from == rows ? spare : rows;
	}
	if (from != rows)
		memcpy(rows, from, count * sizeof(*rows));
}

/* Exact rows are sorted by CPU, to compress well: ticks are regular there, and threads repeat. */
size_t block_rows_sort(struct block_row *rows, size_t count, const struct block_key *key)
{
	size_t kept = 0;

	if (!block_level(key).is_exact)
		sort_by_field(rows, count, offsetof(struct block_row, labelled_stack));
	sort_by_field(rows, count, offsetof(struct block_row, tick));
	sort_by_field(rows, count, offsetof(struct block_row, cpu));
	if (block_keeps_rows(key))
		return count;
	for (size_t i = 0; i < count; i++) {
		if (kept == 0 ||
		    memcmp(&rows[kept - 1], &rows[i], offsetof(struct block_row, count)) != 0) {
			rows[kept++] = rows[i];
			continue;
		}
		rows[kept - 1].count += (uint64_t)rows[i].count;
		rows[kept - 1].weight += (uint64_t)rows[i].weight;
	}
	return kept;
}

void block_absorb(struct block *block, struct block_reader *reader)
{
	const struct block *from = &reader->head;
	int64_t from_step = block_level(&from->key).step;
	uint32_t offset = (from->key.span.start - block->key.span.start) / from_step;
	uint32_t ratio = block_level(&block->key).step / from_step;
	struct block_row rows[BLOCK_ROWS_AT_ONCE];
	size_t first = block->rows.count;

	for (size_t i = 0; i < from->covered.count; i++)
		span_list_add(&block->covered, from->covered.items[i]);
	for (size_t i = 0; i < from->notes.count; i++)
		block_add_note(block, from->notes.items[i]);
	for (size_t count; (count = block_reader_next(reader, rows));) {
		for (size_t i = 0; i < count; i++) {
			rows[i].tick = (rows[i].tick + offset) / ratio;
			if (rows[i].trace)
				rows[i].trace =
					add_trace(block, block_row_trace(reader->traces, &rows[i]));
			VECTOR_PUSH(block->rows, rows[i]);
		}
	}
	/* Summing as they come keeps a whole window of exact rows out of memory. */
	if (ratio > 1 && block->rows.count > first)
		block->rows.count = first + block_rows_sort(block->rows.items + first,
		                                            block->rows.count - first, &block->key);
}

void block_list_deinit(struct block_list *blocks)
{
	for (size_t i = 0; i < blocks->count; i++)
		block_deinit(&blocks->items[i]);
	free(blocks->items);
	*blocks = (struct block_list){0};
}

static struct block *block_at(struct block_list *blocks, struct block_key key, int64_t time)
{
	for (size_t i = blocks->count; i-- > 0;) {
		const struct block_key *held = &blocks->items[i].key;
		if (span_holds(held->span, time) && held->type == key.type &&
		    held->run == key.run && held->period == key.period)
			return &blocks->items[i];
	}
	key.span.start = time;
	VECTOR_PUSH(*blocks, block_for_window(key));
	return &blocks->items[blocks->count - 1];
}

static void import_coverage(struct block_list *blocks, struct block_key key, struct copier *copier)
{
	const struct profile *profile = copier->from;

	for (size_t i = 0; i < profile->covered.count; i++) {
		for (struct span rest = profile->covered.items[i]; !span_is_empty(rest);) {
			struct block *block = block_at(blocks, key, rest.start);
			span_list_add(&block->covered, span_intersection(rest, block->key.span));
			for (size_t note = 0; note < profile->notes.count; note++)
				block_add_note(block,
				               copier_string(copier, profile->notes.items[note]));
			rest.start = block->key.span.end;
		}
	}
}

/* Rows are imported in stored order, so that new ids ascend, which the format encodes cheaply. */
static uint32_t *order_by_cpu(const struct profile *profile)
{
	AUTO_FREE struct block_row *keys = allocate(profile->rows.count, sizeof(*keys));
	uint32_t *order = allocate(profile->rows.count, sizeof(*order));

	for (size_t i = 0; i < profile->rows.count; i++) {
		keys[i].labelled_stack = i;
		keys[i].cpu =
			profile_labels(profile, profile->rows.items[i].labels)->value[LABEL_CPU];
	}
	sort_by_field(keys, profile->rows.count, offsetof(struct block_row, cpu));
	for (size_t i = 0; i < profile->rows.count; i++)
		order[i] = keys[i].labelled_stack;
	return order;
}

void block_list_import(struct block_list *blocks, struct dictionary *dictionary,
                       const struct profile *profile, const struct origins *origins, int64_t run)
{
	AUTO_IMPORTER struct importer importer = importer_between(dictionary, profile, origins);
	AUTO_FREE uint32_t *order = order_by_cpu(profile);
	struct block_key key = {
		.level = LEVEL_FRESH,
		.type = profile->info.type,
		.run = run,
		.dictionary = dictionary->id,
		.period = profile->info.period,
	};

	import_coverage(blocks, key, &importer.copier);
	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[order[i]];
		const struct labels *labels = profile_labels(profile, row->labels);
		struct block *block = block_at(blocks, key, row->time);
		struct block_row stored = {
			.tick = (row->time - block->key.span.start) / MILLISECOND,
			.labelled_stack = importer_labelled_stack(&importer, row),
			.thread = labels->value[LABEL_TID] - labels->value[LABEL_PID],
			.cpu = labels->value[LABEL_CPU],
			.count = llround(row->count),
			.weight = llround(row->weight),
		};
		if (row->attributes) {
			struct trace_ids ids = trace_ids_in(profile_attributes(profile, row));
			stored.trace = add_trace(block, &ids);
		}
		VECTOR_PUSH(block->rows, stored);
	}
}
