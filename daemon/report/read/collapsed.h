/*
 * stackcollapse-perf.pl loses information: it sums periods instead of samples, cuts a name at its
 * first parenthesis, and drops the frames that start with one.
 */
#pragma once

#include "profile/profile.h"

/*
 * If one of the two is that script's output, gives it the other's unit, and the other its spelling
 * of names, so that they merge and compare. Otherwise changes neither. For a comparison, the
 * other may also lose the samples that the script lost.
 */
void collapsed_align(struct profile *first, struct profile *second, bool may_drop_samples);
