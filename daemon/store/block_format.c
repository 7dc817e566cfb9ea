/* The bytes of a block. docs/history-format.md describes them; they never change. */
#include <xxhash.h>

#include "profile/range.h"
#include "store/block.h"

enum {
	COLUMN_HEAD,
	COLUMN_TICK,
	COLUMN_LABELLED_STACK,
	COLUMN_LABELLED_STACK_MIDDLE,
	COLUMN_LABELLED_STACK_HIGH,
	COLUMN_SAMPLES,
	COLUMN_WEIGHT,
	COLUMN_THREAD,
	COLUMN_CPU,
	COLUMN_TRACE,
	COLUMN_COUNT,
};

static_assert(sizeof(struct block_key) == 56, "hashed bytewise: no padding allowed");

uint64_t block_checksum_seed(const struct block_key *key)
{
	return XXH64(key, sizeof(*key), 0);
}

/* Shrinks the key's span to the block's contents. Returns how many steps its start moved. */
static uint32_t narrow_span(struct block *block)
{
	int64_t step = block_level(&block->key).step;
	int64_t origin = block->key.span.start;
	struct span held = {block->key.span.end - step, origin + step};

	for (size_t i = 0; i < block->covered.count; i++) {
		held.start = MIN(held.start, block->covered.items[i].start);
		held.end = MAX(held.end, block->covered.items[i].end);
	}
	for (size_t i = 0; i < block->rows.count; i++) {
		int64_t time = origin + block->rows.items[i].tick * step;
		held.start = MIN(held.start, time);
		held.end = MAX(held.end, time + step);
	}
	block->key.span.start = held.start / step * step;
	block->key.span.end = (held.end + step - 1) / step * step;
	return (block->key.span.start - origin) / step;
}

static void put_head(const struct block *block, struct buffer *out)
{
	buffer_varint(out, block->rows.count);
	buffer_varint(out, block->covered.count);
	for (size_t i = 0; i < block->covered.count; i++) {
		struct span span = block->covered.items[i];
		buffer_varint(out, span.start - block->key.span.start);
		buffer_varint(out, span.end - span.start);
	}
	buffer_varint(out, block->notes.count);
	for (size_t i = 0; i < block->notes.count; i++)
		buffer_varint(out, block->notes.items[i]);
}

static void get_head(struct block_reader *reader, struct cursor *in)
{
	struct block *head = &reader->head;

	reader->rows_left = cursor_below(in, reader->columns.in[COLUMN_TICK].left + 1);
	head->covered.count = head->notes.count = 0;
	for (size_t left = cursor_below(in, in->left); left > 0; left--) {
		struct span span;
		span.start = head->key.span.start +
		             cursor_below(in, head->key.span.end - head->key.span.start);
		span.end = span.start + cursor_below(in, head->key.span.end - span.start + 1);
		span_list_add(&head->covered, span);
	}
	for (size_t left = cursor_below(in, in->left); left > 0; left--)
		block_add_note(head, cursor_varint(in));
}

/*
 * A stack id above the highest so far on this CPU is most likely the very next id. So it is stored
 * as its distance from that highest, in an odd code. Other ids are doubled.
 */
static void put_exact(const struct block_row *row, const struct block_row *last, uint32_t *highest,
                      struct buffer *out)
{
	if (row->tick < last->tick)
		*highest = 0;
	column_put_split(&out[COLUMN_LABELLED_STACK],
	                 row->labelled_stack > *highest
	                         ? (uint64_t)(row->labelled_stack - *highest) * 2 - 1
	                         : (uint64_t)row->labelled_stack * 2);
	*highest = MAX(*highest, row->labelled_stack);
	buffer_zigzag(&out[COLUMN_THREAD], (int32_t)row->thread);
	buffer_varint(&out[COLUMN_CPU], row->cpu - last->cpu);
}

void block_encode(struct block *block, struct buffer *out)
{
	AUTO_COLUMNS struct columns columns = {0};
	struct buffer *bytes = columns.bytes;
	struct block_row last = {0};
	uint32_t highest = 0;
	bool is_exact = block_level(&block->key).is_exact;

	block->rows.count = block_rows_sort(block->rows.items, block->rows.count, &block->key);
	uint32_t first_tick = narrow_span(block);
	put_head(block, &bytes[COLUMN_HEAD]);
	for (size_t i = 0; i < block->rows.count; i++) {
		struct block_row *row = &block->rows.items[i];
		row->tick -= first_tick;
		buffer_zigzag(&bytes[COLUMN_TICK], (int64_t)row->tick - last.tick);
		if (is_exact)
			put_exact(row, &last, &highest, bytes);
		else
			buffer_varint(&bytes[COLUMN_LABELLED_STACK],
			              row->labelled_stack -
			                      (row->tick == last.tick ? last.labelled_stack : 0));
		buffer_varint(&bytes[COLUMN_SAMPLES], row->count);
		buffer_zigzag(&bytes[COLUMN_WEIGHT],
		              (int64_t)(row->weight - (uint64_t)row->count * block->key.period));
		if (block->traces.size) {
			buffer_varint(&bytes[COLUMN_TRACE], row->trace != 0);
			buffer_append(&bytes[COLUMN_TRACE],
			              block_row_trace(block->traces.data, row),
			              row->trace ? sizeof(struct trace_ids) : 0);
		}
		last = *row;
	}
	columns_pack(&columns, block->traces.size ? COLUMN_COUNT : COLUMN_TRACE, PACK_NUMBERS,
	             block_checksum_seed(&block->key), out);
}

void block_reader_deinit(struct block_reader *reader)
{
	block_deinit(&reader->head);
	columns_deinit(&reader->columns);
}

static bool key_is_sound(const struct block_key *key)
{
	if (key->level < 0 || key->level >= LEVEL_COUNT || key->span.start < 0 ||
	    key->span.end > INT64_MAX / 2 || span_is_empty(key->span) || key->period < 0)
		return false;
	return key->span.start / levels[key->level].window ==
	       (key->span.end - 1) / levels[key->level].window;
}

bool block_reader_open(struct block_reader *reader, const struct block_key *key,
                       struct cursor bytes, bool with_threads)
{
	reader->head.key = *key;
	reader->last = (struct block_row){0};
	reader->highest_labelled_stack = 0;
	reader->rows_left = 0;
	if (!key_is_sound(key) || !columns_unpack(&reader->columns, bytes, block_checksum_seed(key),
	                                          with_threads ? ~0U : (1U << COLUMN_THREAD) - 1))
		return false;
	reader->with_threads = with_threads && block_level(key).is_exact;
	reader->traces = reader->with_threads && reader->columns.in[COLUMN_TRACE].left
	                         ? reader->columns.in[COLUMN_TRACE].at
	                         : NULL;
	get_head(reader, &reader->columns.in[COLUMN_HEAD]);
	return !columns_overrun(&reader->columns);
}

static bool get_exact_labelled_stacks(struct block_reader *reader, struct block_row *rows,
                                      size_t count)
{
	struct cursor *in = reader->columns.in;
	const uint8_t *low = cursor_bytes(&in[COLUMN_LABELLED_STACK], count);
	const uint8_t *middle = cursor_bytes(&in[COLUMN_LABELLED_STACK_MIDDLE], count);
	uint64_t changes[BLOCK_ROWS_AT_ONCE];
	uint64_t high[BLOCK_ROWS_AT_ONCE];
	uint32_t tick = reader->last.tick;
	uint32_t highest = reader->highest_labelled_stack;

	if (!low || !middle)
		return false;
	column_read_many(&in[COLUMN_TICK], changes, count);
	column_read_many(&in[COLUMN_LABELLED_STACK_HIGH], high, count);
	for (size_t i = 0; i < count; i++) {
		uint32_t code = high[i] << 16 | middle[i] << 8 | low[i];
		if (changes[i] & 1)
			highest = 0;
		rows[i].tick = tick += (uint32_t)unzigzag(changes[i]);
		rows[i].labelled_stack = code / 2 + (code & 1 ? highest + 1 : 0);
		highest = MAX(highest, rows[i].labelled_stack);
	}
	reader->highest_labelled_stack = highest;
	return true;
}

static void get_summed_labelled_stacks(struct block_reader *reader, struct block_row *rows,
                                       size_t count)
{
	uint64_t changes[BLOCK_ROWS_AT_ONCE];
	uint64_t distances[BLOCK_ROWS_AT_ONCE];
	uint32_t tick = reader->last.tick;
	uint32_t labelled_stack = reader->last.labelled_stack;

	column_read_many(&reader->columns.in[COLUMN_TICK], changes, count);
	column_read_many(&reader->columns.in[COLUMN_LABELLED_STACK], distances, count);
	for (size_t i = 0; i < count; i++) {
		rows[i].tick = tick += (uint32_t)unzigzag(changes[i]);
		rows[i].labelled_stack = labelled_stack =
			(changes[i] ? 0 : labelled_stack) + distances[i];
	}
}

static void get_values(struct block_reader *reader, struct block_row *rows, size_t count)
{
	uint64_t samples[BLOCK_ROWS_AT_ONCE];
	uint64_t extra[BLOCK_ROWS_AT_ONCE];
	uint64_t period = reader->head.key.period;

	column_read_many(&reader->columns.in[COLUMN_SAMPLES], samples, count);
	column_read_many(&reader->columns.in[COLUMN_WEIGHT], extra, count);
	for (size_t i = 0; i < count; i++) {
		rows[i].trace = rows[i].thread = rows[i].cpu = 0;
		rows[i].count = samples[i];
		rows[i].weight = (int64_t)(samples[i] * period + unzigzag(extra[i]));
	}
}

size_t block_reader_next(struct block_reader *reader, struct block_row rows[BLOCK_ROWS_AT_ONCE])
{
	size_t count = MIN(reader->rows_left, BLOCK_ROWS_AT_ONCE);
	uint32_t cpu = reader->last.cpu;

	if (count == 0)
		return 0;
	if (!block_level(&reader->head.key).is_exact)
		get_summed_labelled_stacks(reader, rows, count);
	else if (!get_exact_labelled_stacks(reader, rows, count))
		return 0;
	get_values(reader, rows, count);
	for (size_t i = 0; reader->with_threads && i < count; i++) {
		rows[i].thread = column_zigzag(&reader->columns.in[COLUMN_THREAD]);
		rows[i].cpu = cpu += column_varint(&reader->columns.in[COLUMN_CPU]);
	}
	for (size_t i = 0; reader->traces && i < count; i++) {
		struct cursor *in = &reader->columns.in[COLUMN_TRACE];
		const uint8_t *ids =
			cursor_u8(in) ? cursor_bytes(in, sizeof(struct trace_ids)) : NULL;
		rows[i].trace = ids ? ids - reader->traces + 1 : 0;
	}
	reader->last = rows[count - 1];
	reader->rows_left -= count;
	return count;
}
