/* --label and --trace. They test each sample's labels, where other selectors test its thread. */
#pragma once

#include "options/option.h"
#include "profile/trace_ids.h"

/* A zeroed selector selects everything. */
struct label_selector {
	struct key_value_list wanted;
	struct trace_ids ids;
};

extern const struct option_type option_label, option_trace; /* Both add to a label_selector. */

static inline bool label_selector_is_set(const struct label_selector *selector)
{
	return selector->wanted.count > 0 || trace_ids_are_set(&selector->ids);
}

bool label_selector_admits_ids(const struct label_selector *selector, const struct trace_ids *ids);
/* Both texts are in the form of key_values.h. Asking for an empty value matches an absent label. */
bool label_selector_matches(const struct label_selector *selector, const char *custom,
                            const char *attributes);
