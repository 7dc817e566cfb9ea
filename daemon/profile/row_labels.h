/* The labels that a program gave a sample, whether they are custom labels or its attributes. */
#pragma once

#include "profile/key_values.h"
#include "profile/profile.h"

struct key_value_list row_labels(const struct profile *profile, const struct row *row);
/* NULL if the row lacks the key. The caller frees it. */
char *row_label(const struct profile *profile, const struct row *row, const char *key);
