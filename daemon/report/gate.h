/* Whether a comparison's total has grown by more than is allowed, for diff --fail-above. */
#pragma once

#include "report/total_change.h"

struct gate {
	double allowed; /* 0.05 for 5%. */
	/* The verdict. */
	bool has_failed;
	struct sentence reason;
};

extern const struct option_type option_percentage; /* A double. */

/*
 * Profiles without a duration are scaled to equal totals. The gate undoes that scaling, unless
 * `judges_share` asks it to judge the share that the filters keep.
 */
void gate_judge(struct gate *gate, const struct comparison *comparison, const struct view *view,
                bool judges_share);
