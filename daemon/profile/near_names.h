/* The names that a selector which found nothing may have meant. */
#pragma once

#include "profile/select.h"

/* Zeroed, it is ready. */
struct near_names {
	struct profile *known; /* Only label sets, and of those only what the selector tests. */
};

void near_names_deinit(struct near_names *near);
#define AUTO_NEAR_NAMES __attribute__((cleanup(near_names_deinit)))

/* Takes in every label set of `names`, whether or not a row uses it. */
void near_names_add(struct near_names *near, const struct selector *selector,
                    const struct profile *names);
/* Adds a note for each name of the selector that nothing has, if other names are near it. */
void near_names_note(const struct near_names *near, const struct selector *selector,
                     struct profile *profile);
/* Both of the above, if `profile` has no rows. It may be `names` itself. */
void note_near_names(struct profile *profile, const struct selector *selector,
                     const struct profile *names);
