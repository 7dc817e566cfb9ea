/* Makes a profile smaller, and keeps its totals, labels and times. */
#pragma once

#include "profile/profile.h"

/*
 * Replaces the profile by one in which only the heaviest `fraction` of the stacks are left, and the
 * others count as [over budget]. False, with nothing changed, if none was left to give up.
 */
bool profile_coarsen(struct profile **profile, double fraction);
