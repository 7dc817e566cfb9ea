/*
 * Gathers the rows that a selector wants into one profile, under a ceiling on memory. Near the
 * ceiling times grow coarser, then new stacks count as [over budget]. Totals always survive.
 */
#pragma once

#include "profile/select.h"

/* Whose the stream's lost samples are, where more is known than the selector tells. */
enum loss_scope {
	LOSSES_BY_SELECTOR,
	LOSSES_ARE_OWN, /* The kernel applied the whole selection before it lost them. */
	LOSSES_ARE_HOST_WIDE, /* It did not, and the stream follows a command. */
};

struct accumulator {
	struct profile *profile;
	double samples;
	enum loss_scope losses; /* The caller may set it. */

	const struct selector *selector;
	size_t ceiling;
	int64_t step; /* Of the times; 0 while they are exact. */
	bool drops_attributes;
	bool rows_are_full;
	/* By the ids of the batches' dictionary: our own id plus one, or 0 if it was never met. */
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
/* The next batches have a dictionary that started afresh. */
void accumulator_forget_dictionary(struct accumulator *accumulator);
