#pragma once

#include "profile/profile.h"

/* Gives every row the same value for a label that is a string, such as the host. */
void profile_relabel(struct profile *profile, enum label label, const char *text);
