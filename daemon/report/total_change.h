/* How a comparison's total changed, and the smallest change that it could have detected. */
#pragma once

#include <jansson.h>

#include "report/report.h"

struct sentence {
	char text[256];
};

struct sentences {
	struct sentence items[4];
	size_t count;
};

struct total_change {
	struct amount scaled;
	double unscaled_before; /* At the later side's sampling rate, and otherwise as it was. */
	bool compares_shares; /* The totals were made equal, so the unscaled ones are judged. */
	bool is_significant;
	/* The least growth that would be significant; 0 if there are no samples. */
	double smallest_in_total, smallest_in_function;
	struct sentences sentences; /* The above in words, each with its full stop. */
};

/* `view` is any view of the comparison. */
struct total_change total_change_of(const struct comparison *comparison, const struct view *view);

/* The totals to test for significance: `scaled`, or with `compares_shares` the unscaled ones. */
struct amount total_change_judged(const struct total_change *change);

/* How the earlier profile was scaled, without a full stop. */
struct sentence describe_normalization(const struct comparison *comparison);
/* The members "total_change", "smallest_change" and "summary". */
json_t *total_change_json(const struct comparison *comparison, const struct view *view);
