/*
 * stackcollapse-perf.pl loses information: it sums periods instead of samples, cuts a name at its
 * first parenthesis, and drops the frames that start with one.
 */
#pragma once

#include "profile/profile.h"

/*
 * If one profile is that script's output, it takes the other's unit, and the other's names are cut
 * in the same way, so that they merge and compare. Otherwise neither changes. With
 * `may_drop_samples`, the other also loses the samples that the script would have lost.
 */
void collapsed_align(struct profile *first, struct profile *second, bool may_drop_samples);
