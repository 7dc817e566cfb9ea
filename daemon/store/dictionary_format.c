/* The bytes of a dictionary's parts. docs/history-format.md describes them; they never change. */
#include "base/huge_pages.h"
#include "base/text.h"
#include "ember/limits.h"
#include "profile/encoding.h"
#include "store/dictionary.h"

enum {
	COLUMN_HEAD,
	COLUMN_TEXT,
	COLUMN_LABELS,
	COLUMN_LABELLED_STACK_LABELS,
	COLUMN_LABELLED_STACK_NODE,
	COLUMN_FRAME_NAME,
	COLUMN_FRAME_ADDRESS,
	COLUMN_FRAME_REST,
	COLUMN_CHAIN_LENGTH,
	COLUMN_CHAIN_PARENT,
	COLUMN_CHAIN_PARENT_MIDDLE,
	COLUMN_CHAIN_PARENT_HIGH,
	COLUMN_NODE_FRAME,
	COLUMN_RENAMED,
	COLUMN_COUNT,
};

#define LABEL_COLUMNS ((1U << COLUMN_LABELLED_STACK_NODE) - 1)
#define MAX_ENTRIES (1U << 28)

/* The ids of the entries of one table that a part holds. */
struct id_range {
	uint32_t first, end;
};

/* Ids are given in the order of first use, so "one more than the highest yet" is written as 0. */
static void put_id(struct buffer *out, uint32_t id, uint32_t *highest)
{
	buffer_varint(out, id == *highest + 1 ? 0 : (uint64_t)id + 1);
	*highest = MAX(*highest, id);
}

static inline uint32_t get_id(struct cursor *in, uint32_t *highest, uint32_t bound)
{
	uint64_t code = cursor_mixed_varint(in);
	uint64_t id = code ? code - 1 : *highest + 1;

	if (id >= bound) {
		cursor_fail(in);
		return 0;
	}
	*highest = MAX(*highest, id);
	return id;
}

/* A table that is only read needs no index, and building one would take most of a query's time. */
static void append(struct intern *table, const void *key, size_t size, enum dictionary_use use)
{
	if (use == USE_CHANGES)
		intern_append(table, key, size);
	else
		intern_append_lazily(table, key, size);
}

static void put_names(const struct profile *names, const struct id_range *ranges,
                      struct buffer *out)
{
	struct labels previous = {0};

	for (uint32_t id = ranges[TABLE_STRINGS].first; id < ranges[TABLE_STRINGS].end; id++)
		buffer_append(&out[COLUMN_TEXT], profile_string(names, id),
		              intern_key_size(&names->strings, id) + 1);
	for (uint32_t id = ranges[TABLE_MODULES].first; id < ranges[TABLE_MODULES].end; id++) {
		buffer_varint(&out[COLUMN_HEAD], profile_module(names, id)->path);
		buffer_varint(&out[COLUMN_HEAD], profile_module(names, id)->build_id);
	}
	buffer_varint(&out[COLUMN_HEAD], LABEL_COUNT);
	for (uint32_t id = ranges[TABLE_LABEL_SETS].first; id < ranges[TABLE_LABEL_SETS].end;
	     id++) {
		struct labels labels = *profile_labels(names, id);
		buffer_zigzag(&out[COLUMN_LABELS],
		              (int64_t)labels.value[LABEL_PID] - previous.value[LABEL_PID]);
		for (int label = LABEL_PID + 1; label < LABEL_COUNT; label++)
			buffer_varint(&out[COLUMN_LABELS], labels.value[label]);
		previous = labels;
	}
}

static void get_names(struct profile *names, const struct id_range *ranges, struct cursor *in,
                      enum dictionary_use use)
{
	struct cursor *head = &in[COLUMN_HEAD];
	struct cursor *values = &in[COLUMN_LABELS];
	struct labels labels = {0};
	char clean[EMBER_MAX_NAME + 1];

	while (names->strings.count < ranges[TABLE_STRINGS].end && !in[COLUMN_TEXT].overrun) {
		const char *text = cursor_text(&in[COLUMN_TEXT]);
		append(&names->strings, clean, text_clean(clean, sizeof(clean), text, strlen(text)),
		       use);
	}
	while (names->modules.count < ranges[TABLE_MODULES].end && !head->overrun) {
		struct module module = decode_module(head, names);
		append(&names->modules, &module, sizeof(module), use);
	}
	int label_count = cursor_below(head, MAX_STORED_LABELS);
	while (names->label_sets.count < ranges[TABLE_LABEL_SETS].end && !values->overrun) {
		labels.value[LABEL_PID] += (uint32_t)cursor_zigzag(values);
		decode_labels(values, names, LABEL_PID + 1, label_count, &labels);
		append(&names->label_sets, &labels, sizeof(labels), use);
	}
}

/*
 * A frame is stored as a delta from the part's previous frame of that name, or else from the frame
 * before it. This returns that base frame.
 */
static const struct frame *model_frame(const struct profile *names, uint32_t *by_name,
                                       uint32_t name, uint32_t id, struct id_range range)
{
	uint32_t model = by_name[name] ? by_name[name] : id > range.first ? id - 1 : 0;

	by_name[name] = id;
	/* Index the array directly: profile_frame(names, model) would cost a second cache miss. */
	return profile_frame(names, 0) + model;
}

static void put_frames(const struct profile *names, const struct id_range *ranges,
                       struct buffer *out)
{
	struct id_range range = ranges[TABLE_FRAMES];
	AUTO_FREE uint32_t *by_name = allocate(names->strings.count, sizeof(uint32_t));
	uint32_t highest = ranges[TABLE_STRINGS].first - 1;

	for (uint32_t id = range.first; id < range.end; id++) {
		const struct frame *frame = profile_frame(names, id);
		struct frame model = *model_frame(names, by_name, frame->name, id, range);
		put_id(&out[COLUMN_FRAME_NAME], frame->name, &highest);
		buffer_zigzag(&out[COLUMN_FRAME_ADDRESS],
		              (int64_t)(frame->address - model.address));
		model.name = frame->name;
		model.address = frame->address;
		bool differs = memcmp(&model, frame, sizeof(model)) != 0;
		buffer_varint(&out[COLUMN_FRAME_REST], differs);
		if (differs)
			encode_frame_rest(&out[COLUMN_FRAME_REST], frame);
	}
}

static void get_frames(struct profile *names, const struct id_range *ranges, struct cursor *in,
                       enum dictionary_use use)
{
	struct buffer *arena = &names->frames.arena;
	struct id_range range = ranges[TABLE_FRAMES];
	AUTO_FREE uint32_t *by_name = allocate(names->strings.count, sizeof(uint32_t));
	uint32_t highest = ranges[TABLE_STRINGS].first - 1;

	RESERVE_AT_ONCE(arena->data, arena->size, arena->capacity,
	                MIN(range.end - range.first, in[COLUMN_FRAME_NAME].left) *
	                                sizeof(struct frame) +
	                        1);
	for (uint32_t id = range.first; id < range.end && !in[COLUMN_FRAME_NAME].overrun; id++) {
		uint32_t name = get_id(&in[COLUMN_FRAME_NAME], &highest, names->strings.count);
		struct frame frame = *model_frame(names, by_name, name, id, range);
		frame.name = name;
		frame.address += (uint64_t)column_zigzag(&in[COLUMN_FRAME_ADDRESS]);
		if (column_varint(&in[COLUMN_FRAME_REST]))
			decode_frame_rest(&in[COLUMN_FRAME_REST], names, &frame);
		append(&names->frames, &frame, sizeof(frame), use);
	}
}

static void put_renamed(const struct dictionary *dictionary, struct buffer *out)
{
	for (size_t i = 0; i < dictionary->renamed.count; i++) {
		uint32_t id = dictionary->renamed.items[i];
		buffer_varint(out, id);
		buffer_varint(out, profile_frame(dictionary->names, id)->name);
		encode_frame_rest(out, profile_frame(dictionary->names, id));
	}
}

static void get_renamed(struct profile *names, struct cursor *in)
{
	while (in->left > 0) {
		uint32_t id = cursor_below(in, names->frames.count);
		struct frame frame = *profile_frame(names, id);
		frame.name = cursor_below(in, names->strings.count);
		decode_frame_rest(in, names, &frame);
		if (id)
			profile_set_frame(names, id, &frame);
	}
}

/* A new stack adds a chain of nodes, each the parent of the next. Returns the chain's leaf. */
static uint32_t chain_end(const struct pairs *nodes, uint32_t first)
{
	while (first + 1 < nodes->count && nodes->items[first + 1].first == first)
		first++;
	return first;
}

static void put_nodes(const struct pairs *nodes, const struct id_range *ranges, struct buffer *out)
{
	uint32_t highest = ranges[TABLE_FRAMES].first - 1;

	for (uint32_t id = ranges[TABLE_NODES].first; id < ranges[TABLE_NODES].end;) {
		uint32_t last = chain_end(nodes, id);
		buffer_varint(&out[COLUMN_CHAIN_LENGTH], last - id);
		column_put_split(&out[COLUMN_CHAIN_PARENT], nodes->items[id].first);
		for (; id <= last; id++)
			put_id(&out[COLUMN_NODE_FRAME], nodes->items[id].second, &highest);
	}
}

static void get_nodes(struct dictionary *dictionary, const struct id_range *ranges,
                      struct cursor *in)
{
	struct pairs *nodes = &dictionary->nodes;
	struct cursor frames = in[COLUMN_NODE_FRAME];
	uint32_t frame_count = dictionary->names->frames.count;
	uint32_t highest = ranges[TABLE_FRAMES].first - 1;

	RESERVE_AT_ONCE(nodes->items, nodes->count, nodes->capacity,
	                MIN(ranges[TABLE_NODES].end - nodes->count, frames.left));
	while (nodes->count < ranges[TABLE_NODES].end && !frames.overrun) {
		size_t length = 1 + cursor_below(&in[COLUMN_CHAIN_LENGTH],
		                                 ranges[TABLE_NODES].end - nodes->count);
		uint64_t parent = column_split(&in[COLUMN_CHAIN_PARENT]);
		if (parent >= nodes->count || length > frames.left) {
			cursor_fail(&frames);
			break;
		}
		size_t id = nodes->count;
		for (size_t end = id + length; id < end && frames.left > 0; parent = id++)
			nodes->items[id] =
				(struct pair){parent, get_id(&frames, &highest, frame_count)};
		nodes->count = id;
	}
	in[COLUMN_NODE_FRAME] = frames;
}

static void put_labelled_stacks(const struct dictionary *dictionary, const struct id_range *ranges,
                                struct buffer *out)
{
	uint32_t next = chain_end(&dictionary->nodes, ranges[TABLE_NODES].first);
	int64_t previous = 0;

	for (uint32_t id = ranges[TABLE_LABELLED_STACKS].first;
	     id < ranges[TABLE_LABELLED_STACKS].end; id++) {
		struct pair pair = dictionary->labelled_stacks.items[id];
		buffer_zigzag(&out[COLUMN_LABELLED_STACK_LABELS], pair.first - previous);
		previous = pair.first;
		buffer_varint(&out[COLUMN_LABELLED_STACK_NODE],
		              pair.second == next ? 0 : pair.second + 1);
		if (pair.second >= next)
			next = chain_end(&dictionary->nodes, pair.second + 1);
	}
}

static void get_labelled_stacks(struct dictionary *dictionary, const struct id_range *ranges,
                                struct cursor *in, enum dictionary_use use)
{
	uint32_t next = chain_end(&dictionary->nodes, ranges[TABLE_NODES].first);
	struct pair pair = {0};

	while (dictionary->labelled_stacks.count < ranges[TABLE_LABELLED_STACKS].end) {
		pair.first += (uint32_t)column_zigzag(&in[COLUMN_LABELLED_STACK_LABELS]);
		if (use != USE_LABELS) {
			uint32_t code = column_varint(&in[COLUMN_LABELLED_STACK_NODE]);
			pair.second = code ? code - 1 : next;
		}
		if (labelled_stack_labels(pair) >= dictionary->names->label_sets.count ||
		    pair.second >= dictionary->nodes.count)
			cursor_fail(&in[COLUMN_LABELLED_STACK_LABELS]);
		if (in[COLUMN_LABELLED_STACK_LABELS].overrun)
			return;
		if (pair.second >= next)
			next = chain_end(&dictionary->nodes, pair.second + 1);
		VECTOR_PUSH(dictionary->labelled_stacks, pair);
	}
}

static void encode(struct dictionary *dictionary, enum packing packing, struct buffer *out)
{
	AUTO_COLUMNS struct columns columns = {0};
	struct id_range ranges[TABLE_COUNT];

	for (int table = 0; table < TABLE_COUNT; table++) {
		ranges[table].first = dictionary->saved[table];
		ranges[table].end = dictionary->saved[table] = dictionary_count(dictionary, table);
		buffer_varint(&columns.bytes[COLUMN_HEAD], ranges[table].first);
		buffer_varint(&columns.bytes[COLUMN_HEAD], ranges[table].end - ranges[table].first);
	}
	put_names(dictionary->names, ranges, columns.bytes);
	put_frames(dictionary->names, ranges, columns.bytes);
	put_renamed(dictionary, &columns.bytes[COLUMN_RENAMED]);
	put_nodes(&dictionary->nodes, ranges, columns.bytes);
	put_labelled_stacks(dictionary, ranges, columns.bytes);
	dictionary->renamed.count = 0;
	columns_pack(&columns, COLUMN_COUNT, packing, dictionary->id, out);
}

void dictionary_encode_unsaved(struct dictionary *dictionary, struct buffer *out)
{
	encode(dictionary, PACK_NUMBERS, out);
}

void dictionary_encode_whole(struct dictionary *dictionary, struct buffer *out)
{
	for (int table = 0; table < TABLE_COUNT; table++)
		dictionary->saved[table] = 1;
	dictionary->renamed.count = 0;
	encode(dictionary, PACK_TIGHT, out);
}

bool dictionary_decode(struct dictionary *dictionary, struct cursor part, enum dictionary_use use)
{
	AUTO_COLUMNS struct columns columns = {0};
	struct cursor *head = &columns.in[COLUMN_HEAD];
	struct id_range ranges[TABLE_COUNT];

	if (!columns_unpack(&columns, part, dictionary->id,
	                    use == USE_LABELS ? LABEL_COLUMNS : ~0U))
		return false;
	for (int table = 0; table < TABLE_COUNT; table++) {
		ranges[table].first = cursor_below(head, MAX_ENTRIES);
		ranges[table].end = ranges[table].first + cursor_below(head, MAX_ENTRIES);
		if (ranges[table].first != dictionary->saved[table] || head->overrun)
			return false;
		dictionary->saved[table] = ranges[table].end;
	}
	get_names(dictionary->names, ranges, columns.in, use);
	if (use != USE_LABELS && !columns_overrun(&columns)) {
		get_frames(dictionary->names, ranges, columns.in, use);
		get_renamed(dictionary->names, &columns.in[COLUMN_RENAMED]);
		get_nodes(dictionary, ranges, columns.in);
	}
	if (!columns_overrun(&columns))
		get_labelled_stacks(dictionary, ranges, columns.in, use);
	return !columns_overrun(&columns);
}
