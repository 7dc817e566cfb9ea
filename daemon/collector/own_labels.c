#include "collector/own_labels.h"

#include <ctype.h>

#include "profile/trace_ids.h"

#define MOST_PAIRS 64

struct pairs_read {
	struct trace_ids ids;
	struct pair_read {
		struct cursor key, value;
	} items[MOST_PAIRS];
	size_t count;
	bool is_cut, lacks_keys;
};

static bool is_equal(struct cursor left, struct cursor right)
{
	return left.left == right.left && memcmp(left.at, right.at, left.left) == 0;
}

static struct pair_read *find_pair(struct pairs_read *pairs, struct cursor key)
{
	for (size_t i = 0; i < pairs->count; i++)
		if (is_equal(pairs->items[i].key, key))
			return &pairs->items[i];
	return NULL;
}

/* The last value of a key wins. */
static void add_pair(struct pairs_read *pairs, struct cursor key, struct cursor value)
{
	struct pair_read *pair = find_pair(pairs, key);

	if (!pair && pairs->count == MOST_PAIRS)
		pairs->is_cut = true;
	else if (key.left)
		*(pair ?: &pairs->items[pairs->count++]) = (struct pair_read){key, value};
}

/* Libraries write trace_id, traceID and "trace id". */
static bool spells(struct cursor key, const char *letters)
{
	while (key.left) {
		uint8_t byte = cursor_u8(&key);
		if (isalnum(byte) && tolower(byte) != *letters++)
			return false;
	}
	return !*letters;
}

static bool take_id(struct cursor key, struct cursor value, const char *own_key,
                    const char *letters, uint8_t *ret, size_t size)
{
	return spells(key, letters) && trace_id_parse(value, ret, size) &&
	       is_equal(key, cursor_over(own_key, strlen(own_key)));
}

static void read_native_labels(struct cursor in, struct pairs_read *ret)
{
	while (in.left) {
		struct cursor key = cursor_slice(&in, cursor_u8(&in));
		struct cursor value = cursor_slice(&in, cursor_u8(&in));
		struct trace_ids *ids = &ret->ids;
		if (!in.overrun &&
		    !take_id(key, value, TRACE_ID_KEY, "traceid", ids->trace, sizeof(ids->trace)) &&
		    !take_id(key, value, SPAN_ID_KEY, "spanid", ids->span, sizeof(ids->span)))
			add_pair(ret, key, value);
	}
}

static void read_thread_context(struct cursor in, const struct buffer *keys, struct pairs_read *ret)
{
	struct thread_context head;

	cursor_copy(&in, &head, sizeof(head));
	memcpy(ret->ids.trace, head.trace_id, sizeof(head.trace_id));
	memcpy(ret->ids.span, head.span_id, sizeof(head.span_id));
	ret->is_cut |= head.attributes_size > in.left;
	while (in.left) {
		struct cursor rest = cursor_over(keys->data, keys->size);
		for (unsigned index = cursor_u8(&in); index > 0 && rest.left; index--)
			cursor_text(&rest);
		struct cursor value = cursor_slice(&in, cursor_u8(&in));
		ret->lacks_keys |= !rest.left;
		const char *key = cursor_text(&rest);
		if (!in.overrun)
			add_pair(ret, cursor_over(key, strlen(key)), value);
	}
}

static void read_pairs(const struct raw_sample *sample, const struct process *process,
                       struct pairs_read *ret)
{
	struct cursor in = cursor_over(sample->labels, sample->labels_size);
	uint8_t kind = cursor_u8(&in);

	ret->ids = (struct trace_ids){0};
	ret->count = ret->lacks_keys = 0;
	ret->is_cut = cursor_u8(&in);
	if (kind != LABELS_OPENTELEMETRY)
		read_native_labels(in, ret);
	/* If the kinds differ, BPF had the source of an earlier process with the same pid. */
	else if (process->label_source.kind == kind)
		read_thread_context(in, &process->published.keys, ret);
}

bool own_labels_lack_keys(const struct raw_sample *sample, const struct process *process)
{
	struct pairs_read pairs;

	if (!sample->labels_size || process->label_source.kind != LABELS_OPENTELEMETRY)
		return false;
	read_pairs(sample, process, &pairs);
	return pairs.lacks_keys;
}

static void add_listed(struct buffer *text, struct pairs_read *pairs, const char *list)
{
	for (const char *at = list; *at; at += *at == ',') {
		const struct pair_read *pair = find_pair(pairs, cursor_over(at, strcspn(at, ",")));
		if (pair)
			key_values_add_bytes(text, pair->key, pair->value);
		at += strcspn(at, ",");
	}
}

static void note_cut(struct streams *streams, uint32_t captures)
{
	for (; captures; captures &= captures - 1)
		stream_add_note(
			&streams->all[__builtin_ctz(captures)],
			"some labels were cut or left out: a sample keeps 1 KB of them, and 255 "
			"bytes of each key and value");
}

struct own_labels own_labels_add(struct collector *collector, const struct raw_sample *sample,
                                 const struct process *process)
{
	struct profile *profile = collector->stacks.profile;
	struct buffer *text = &collector->stacks.label_text;
	uint32_t captures = sample->streams & CAPTURE_STREAMS;
	struct own_labels own = {0};
	struct pairs_read pairs;

	if (!process)
		return own;
	bool is_unread = sample->has_unread_labels && process->label_source.kind &&
	                 (sample->streams == captures || *collector->settings.history_labels);
	if (!sample->labels_size && !is_unread)
		return own;
	read_pairs(sample, process, &pairs);
	if (pairs.is_cut && !sample->has_unread_labels)
		note_cut(&collector->streams,
		         streams_open_for(&collector->streams, sample) & captures);
	text->size = 0;
	if (sample->streams != captures)
		add_listed(text, &pairs, collector->settings.history_labels);
	if (is_unread)
		key_values_add(text, UNREAD_KEY, "true");
	own.custom = profile_add_string(profile, buffer_text(text));
	text->size = 0;
	trace_ids_add(text, &pairs.ids);
	for (size_t i = 0; captures && i < pairs.count; i++)
		key_values_add_bytes(text, pairs.items[i].key, pairs.items[i].value);
	own.attributes = profile_add_attributes(profile, buffer_text(text));
	return own;
}
