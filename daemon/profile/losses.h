/* Decides how a selector treats lost samples, for stored and live rows alike. */
#pragma once

#include "profile/select.h"

enum selection {
	SELECTION_IN = 1,
	SELECTION_OUT,
	/* Lost before its process was known: it goes to the profile's `losses`, not its rows. */
	SELECTION_BESIDE,
};

/* `is_lost` is what stack_is_lost() says of the row. */
enum selection selector_classify(const struct selector *selector, const struct profile *profile,
                                 uint32_t label_set, bool is_lost);
bool row_is_ownerless(const struct profile *profile, const struct row *row);

/* Adds a row of `from` to the losses of `to`. */
void profile_set_row_aside(struct profile *to, const struct profile *from, struct row row);
/*
 * Whether `total`, an entry of `from`, matches the selector. If its thread is unknown, it is left
 * out and `to` gets a note that says so.
 */
bool profile_takes_total(struct profile *to, const struct selector *selector,
                         const struct profile *from, const struct total *total);
