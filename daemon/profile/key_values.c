#include "profile/key_values.h"

#include <ctype.h>
#include <event2/http.h>

#include "base/memory.h"
#include "base/text.h"
#include "ember/limits.h"

/* Percent-encodes. libevent's encoder allocates, which is too slow for every sample. */
static void encode(struct buffer *out, struct cursor text)
{
	static const char digits[] = "0123456789ABCDEF";

	while (text.left) {
		uint8_t byte = cursor_u8(&text);
		if (byte && byte < 128 && (isalnum(byte) || strchr("-._~", byte)))
			buffer_append(out, &byte, 1);
		else
			buffer_append(out, (char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3);
	}
}

bool key_values_add_bytes(struct buffer *pairs, struct cursor key, struct cursor value)
{
	size_t before = pairs->size;

	buffer_append(pairs, "&", before > 0);
	encode(pairs, key);
	buffer_append(pairs, "=", 1);
	encode(pairs, value);
	if (pairs->size <= EMBER_MAX_NAME)
		return true;
	pairs->size = before;
	return false;
}

bool key_values_add(struct buffer *pairs, const char *key, const char *value)
{
	return key_values_add_bytes(pairs, cursor_over(key, strlen(key)),
	                            cursor_over(value, strlen(value)));
}

static char *decode(const char *text)
{
	size_t length;
	char *plain = evhttp_uridecode(text, false, &length);

	text_clean(plain, length + 1, plain, length);
	return plain;
}

char *key_values_find(const char *pairs, const char *key)
{
	AUTO_FREE char *wanted = *pairs ? evhttp_encode_uri(key) : NULL;
	AUTO_FREE char *copy = *pairs ? copy_text(pairs) : NULL;

	for (char *pair, *rest = copy; (pair = strsep(&rest, "&"));)
		if (text_equal(strsep(&pair, "="), wanted) && pair)
			return decode(pair);
	return NULL;
}

void key_value_list_deinit(struct key_value_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->items[i].key);
		free(list->items[i].value);
	}
	free(list->items);
	*list = (struct key_value_list){0};
}

void key_values_split(const char *pairs, struct key_value_list *list)
{
	AUTO_FREE char *copy = *pairs ? copy_text(pairs) : NULL;

	for (char *pair, *rest = copy; (pair = strsep(&rest, "&"));) {
		AUTO_FREE char *key = decode(strsep(&pair, "="));
		if (pair && *key && !key_value_list_find(list, key))
			VECTOR_PUSH(*list, (struct key_value){TAKE(key), decode(pair)});
	}
}

const char *key_value_list_find(const struct key_value_list *list, const char *key)
{
	for (size_t i = 0; i < list->count; i++)
		if (text_equal(list->items[i].key, key))
			return list->items[i].value;
	return NULL;
}
