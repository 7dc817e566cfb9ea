/* Tells what a blocked thread waits for, where its frames know better than its system call. */
#pragma once

#include "model/raw_sample.h"
#include "profile/profile.h"

/* May change the sample's state, and whether it counts as a futex. */
void wait_state_refine(const struct profile *profile, struct stack stack,
                       struct raw_sample *sample);
