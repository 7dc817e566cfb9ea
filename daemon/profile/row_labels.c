#include "profile/row_labels.h"

#include "base/text.h"

struct key_value_list row_labels(const struct profile *profile, const struct row *row)
{
	struct key_value_list list = {0};

	key_values_split(row_custom_labels(profile, row), &list);
	key_values_split(profile_attributes(profile, row), &list);
	return list;
}

char *row_label(const struct profile *profile, const struct row *row, const char *key)
{
	return key_values_find(row_custom_labels(profile, row), key)
	               ?: key_values_find(profile_attributes(profile, row), key);
}

static bool is_among(const char *const *keys, const char *key)
{
	while (*keys && !text_equal(*keys, key))
		keys++;
	return *keys;
}

/* So that equal labels give an equal text. */
static int by_key(const void *left, const void *right)
{
	return strcmp(((const struct key_value *)left)->key,
	              ((const struct key_value *)right)->key);
}

void row_promote_attributes(struct profile *profile, struct row *row, const char *const *keys)
{
	if (!row->attributes)
		return;

	AUTO_KEY_VALUES struct key_value_list list = row_labels(profile, row);
	AUTO_BUFFER struct buffer pairs = {0};
	struct labels labels = *profile_labels(profile, row->labels);
	sort_array(list.items, list.count, sizeof(*list.items), by_key);
	for (size_t i = 0; i < list.count; i++)
		if (!keys || is_among(keys, list.items[i].key) ||
		    text_equal(list.items[i].key, UNREAD_KEY))
			key_values_add(&pairs, list.items[i].key, list.items[i].value);
	labels.value[LABEL_CUSTOM] = profile_add_string(profile, buffer_text(&pairs));
	row->labels = profile_add_labels(profile, &labels);
}
