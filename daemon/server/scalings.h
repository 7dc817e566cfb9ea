/* Weighs a capture's rows by what a trigger learnt only after it had sent them. */
#pragma once

#include "profile/profile.h"

/* `scalings` holds struct feed_scaling[], which this sorts. */
void scalings_apply(struct buffer *scalings, struct profile *profile);
