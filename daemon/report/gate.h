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

/* Untimed profiles are scaled to one total, but a share is judged only with `judges_share`. */
void gate_judge(struct gate *gate, const struct comparison *comparison, const struct view *view,
                bool judges_share);
