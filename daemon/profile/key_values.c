#include "profile/key_values.h"

#include <event2/http.h>

#include "base/memory.h"
#include "base/text.h"
#include "ember/limits.h"

bool key_values_add(struct buffer *pairs, const char *key, const char *value)
{
	AUTO_FREE char *left = evhttp_encode_uri(key);
	AUTO_FREE char *right = evhttp_encode_uri(value);
	AUTO_FREE char *pair = format_text("%s%s=%s", pairs->size ? "&" : "", left, right);
	bool fits = pairs->size + strlen(pair) <= EMBER_MAX_NAME;

	if (fits)
		buffer_append(pairs, pair, strlen(pair));
	return fits;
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
