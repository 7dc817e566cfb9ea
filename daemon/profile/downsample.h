/* Makes a profile smaller, and keeps its totals. Captures and answers both use these steps. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

#define FINEST_STEP (100 * MILLISECOND) /* The smallest step that times are rounded to. */

/*
 * One round of shrinking. It drops the attributes if there are any. Otherwise it cuts whatever
 * takes the most memory: it rounds times, or keeps only the heaviest `fraction` of the stacks, or
 * drops the labels of rows that lost their stack. It adds a note, sets `info.is_downsampled`, and
 * changes every id. False if nothing was left to drop.
 */
bool profile_downsample(struct profile *profile, double fraction);
/* Downsamples until profile_memory() is within `bytes`, if it can. True if anything was lost. */
bool profile_fit(struct profile *profile, size_t bytes);

uint32_t profile_over_budget_stack(struct profile *profile);
/* Rows of all but the heaviest `fraction` of the stacks become [over budget]. False if none do. */
bool profile_drop_stacks(struct profile *profile, double fraction);
void profile_note_dropped_stacks(struct profile *profile); /* Sets `info.is_downsampled` too. */
/* Frees the entries that no row uses, and merges equal ones. Changes every id. */
void profile_compact(struct profile *profile);
