/* The labels that a program gave a sample, whether they are custom labels or its attributes. */
#pragma once

#include "profile/key_values.h"
#include "profile/profile.h"

static inline const char *row_custom_labels(const struct profile *profile, const struct row *row)
{
	return profile_string(profile, profile_labels(profile, row->labels)->value[LABEL_CUSTOM]);
}

struct key_value_list row_labels(const struct profile *profile, const struct row *row);
/* NULL if the row lacks the key. The caller frees it. */
char *row_label(const struct profile *profile, const struct row *row, const char *key);

/* Turns the attributes with these keys (NULL for all) into custom labels, which survive summing. */
void row_promote_attributes(struct profile *profile, struct row *row, const char *const *keys);
