/* Suggests similar names when a selector matches nothing. */
#pragma once

#include "profile/select.h"

/*
 * Collects into `*known` the labels that the selector tests, from every label set of `names`, used
 * by a row or not. `*known` starts as NULL, and the caller destroys it.
 */
void near_names_add(struct profile **known, const struct selector *selector,
                    const struct profile *names);
/* For each name in the selector that matches nothing, adds a note with any similar known names. */
void near_names_note(const struct profile *known, const struct selector *selector,
                     struct profile *profile);
/* Does both of the above if `profile` has no rows. `profile` may be `names` itself. */
void note_near_names(struct profile *profile, const struct selector *selector,
                     const struct profile *names);
