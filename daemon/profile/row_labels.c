#include "profile/row_labels.h"

static const char *custom_labels(const struct profile *profile, const struct row *row)
{
	return profile_string(profile, profile_labels(profile, row->labels)->value[LABEL_CUSTOM]);
}

struct key_value_list row_labels(const struct profile *profile, const struct row *row)
{
	struct key_value_list list = {0};

	key_values_split(custom_labels(profile, row), &list);
	key_values_split(profile_attributes(profile, row), &list);
	return list;
}

char *row_label(const struct profile *profile, const struct row *row, const char *key)
{
	return key_values_find(custom_labels(profile, row), key)
	               ?: key_values_find(profile_attributes(profile, row), key);
}
