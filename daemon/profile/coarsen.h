/* Makes a profile smaller, and keeps its totals. */
#pragma once

#include "profile/profile.h"

/*
 * Gives up about all but `fraction` of what takes the most room: the precision of the times, or
 * the lightest stacks, which then count as [over budget], or the labels of those. It adds a note,
 * and changes every id. False if nothing was left to give up.
 */
bool profile_coarsen(struct profile *profile, double fraction);
/* Coarsens it until profile_memory() is within `bytes`, if it can. Whether anything was lost. */
bool profile_fit(struct profile *profile, size_t bytes);

void profile_note_given_up_stacks(struct profile *profile);
bool profile_was_coarsened(const struct profile *profile); /* By its notes. */
