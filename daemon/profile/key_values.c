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

char *key_values_find(const char *pairs, const char *key)
{
	AUTO_FREE char *wanted = evhttp_encode_uri(key);
	AUTO_FREE char *copy = copy_text(pairs);

	for (char *pair, *rest = copy; (pair = strsep(&rest, "&"));) {
		if (!text_equal(strsep(&pair, "="), wanted) || !pair)
			continue;
		size_t length;
		char *value = evhttp_uridecode(pair, false, &length);
		text_clean(value, length + 1, value, length);
		return value;
	}
	return NULL;
}
