/* What other tools' formats have no field for, as the comments that Ember writes and reads back. */
#pragma once

#include "profile/profile.h"

struct comments {
	char items[2][128];
	size_t count;
};

/* The number of runs of a command, and the host-wide losses. */
struct comments comments_of(const struct profile *profile);
/* Applies a comment from comments_of() to the profile. False for any other text. */
bool comment_read(struct profile *profile, const char *text);
