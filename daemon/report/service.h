/* The name under which backends file a sample. */
#pragma once

#include "profile/profile.h"

/* Gives the id of a string, which is never empty. */
uint32_t profile_add_service(struct profile *profile, uint32_t label_set);
