/* Writing the difference between two profiles. */
#pragma once

#include "profile/diff.h"
#include "report/output.h"

struct diff_options {
	enum normalization normalization;
	/* If not NULL, receives the sentences on how the total changed. */
	struct sentences *sentences;
	struct gate *gate; /* If not NULL, receives its verdict. */
};

extern const struct option_group diff_options_group;

/* Fails with -EINVAL, which is wrong usage, if the settled options cannot show a difference. */
int output_check_diff(const struct output_options *options, struct error *error);

/*
 * As output_write. It changes both profiles, so that their types and their unnamed frames agree.
 */
int output_write_diff(struct profile *before, struct profile *after,
                      const struct diff_options *diff, const struct output_options *options,
                      FILE *out, struct error *error);
