/* The names that a selector which found nothing may have meant. */
#pragma once

#include "profile/select.h"

/*
 * Takes in what the selector tests of every label set of `names`, whether or not a row uses it.
 * `*known` starts as NULL, and the caller destroys it.
 */
void near_names_add(struct profile **known, const struct selector *selector,
                    const struct profile *names);
/* Adds a note for each name of the selector that nothing has, if other names are near it. */
void near_names_note(const struct profile *known, const struct selector *selector,
                     struct profile *profile);
/* Both of the above, if `profile` has no rows. It may be `names` itself. */
void note_near_names(struct profile *profile, const struct selector *selector,
                     const struct profile *names);
