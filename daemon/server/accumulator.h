/*
 * Gathers the rows that a selector wants into one profile, under a ceiling on memory. Near the
 * ceiling times grow coarser, then new stacks count as [over budget]. Totals always survive.
 */
#pragma once

#include "profile/select.h"

/* Whether the stream's lost samples belong to the capture, where the selector alone cannot tell. */
enum loss_scope {
	LOSSES_BY_SELECTOR,
	LOSSES_ARE_OWN, /* The kernel applied the whole selection before it lost them. */
	LOSSES_ARE_HOST_WIDE, /* The stream follows a command, but the kernel did not filter. */
};

struct accumulator {
	struct profile *profile;
	double samples;
	enum loss_scope losses; /* The caller may set it. */

	const struct selector *selector;
	size_t ceiling;
	int64_t step; /* Times are floored to this; 0 while they are exact. */
	bool drops_attributes;
	bool rows_are_full;
	/* Map the batches' ids to ids in `profile`, plus 1. 0 for an id that was not seen yet. */
	struct id_list stacks, label_sets;
};

/* Borrows the selector. */
void accumulator_init(struct accumulator *accumulator, enum profile_type type,
                      const struct selector *selector, size_t ceiling);
void accumulator_deinit(struct accumulator *accumulator);

/* Adds to `unwanted` each label set that the selector rejects, the first time it is met. */
void accumulator_add(struct accumulator *accumulator, const struct profile *batch,
                     struct id_list *unwanted);
size_t accumulator_memory(const struct accumulator *accumulator);
/* Downsamples what it has gathered to about `bytes`. Whether anything was given up. */
bool accumulator_fit(struct accumulator *accumulator, size_t bytes);
/* Clears the id maps. Call it when the ids of later batches may mean something else. */
void accumulator_forget_dictionary(struct accumulator *accumulator);
