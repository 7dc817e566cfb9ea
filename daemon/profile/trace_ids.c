#include "profile/trace_ids.h"

#include <ctype.h>

#include "base/text.h"

static const char digits[] = "0123456789abcdef";

bool is_trace_key(const char *key)
{
	return text_equal(key, TRACE_ID_KEY) || text_equal(key, SPAN_ID_KEY);
}

bool trace_id_parse(struct cursor text, uint8_t *ret, size_t size)
{
	uint8_t id[sizeof((struct trace_ids){0}.trace)] = {0};
	size_t count = 0;

	for (const uint8_t *at = text.at + text.left; at > text.at;) {
		if (*--at == '-')
			continue;
		if (!isxdigit(*at) || count == 2 * size)
			return false;
		id[size - 1 - count / 2] |= (strchr(digits, tolower(*at)) - digits)
		                            << count % 2 * 4;
		count++;
	}
	if (count > 0)
		memcpy(ret, id, size);
	return count > 0;
}

static void add_id(struct buffer *pairs, const char *key, const uint8_t *id, size_t size)
{
	char text[2 * sizeof((struct trace_ids){0}.trace) + 1] = "";

	for (size_t i = 0; i < 2 * size; i++)
		text[i] = digits[id[i / 2] >> (i % 2 ? 0 : 4) & 15];
	if (strspn(text, "0") < 2 * size)
		key_values_add(pairs, key, text);
}

void trace_ids_add(struct buffer *pairs, const struct trace_ids *ids)
{
	add_id(pairs, TRACE_ID_KEY, ids->trace, sizeof(ids->trace));
	add_id(pairs, SPAN_ID_KEY, ids->span, sizeof(ids->span));
}

static void take_id(struct cursor pair, const char *start, uint8_t *ret, size_t size)
{
	size_t length = strlen(start);

	if (pair.left > length && memcmp(cursor_bytes(&pair, length), start, length) == 0)
		trace_id_parse(pair, ret, size);
}

struct trace_ids trace_ids_in(const char *pairs)
{
	struct trace_ids ids = {0};

	for (const char *at = pairs; *at; at += *at == '&') {
		struct cursor pair = cursor_over(at, strcspn(at, "&"));
		take_id(pair, TRACE_ID_KEY "=", ids.trace, sizeof(ids.trace));
		take_id(pair, SPAN_ID_KEY "=", ids.span, sizeof(ids.span));
		at += pair.left;
	}
	return ids;
}
