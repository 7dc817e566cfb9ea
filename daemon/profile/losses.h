/* How lost samples pass a selection. Whatever selects rows, stored or live, asks here. */
#pragma once

#include "profile/select.h"

enum selection {
	SELECTION_IN = 1,
	SELECTION_OUT,
	/* Lost before anyone knew whose it was: it is shown beside the rows, and not as one. */
	SELECTION_BESIDE,
};

/* `is_lost` is what stack_is_lost() says of the row. */
enum selection selector_classify(const struct selector *selector, const struct profile *profile,
                                 uint32_t label_set, bool is_lost);
bool row_is_ownerless(const struct profile *profile, const struct row *row);

/* Adds a row of `from` to the losses of `to`. */
void profile_set_row_aside(struct profile *to, const struct profile *from, struct row row);
/*
 * Whether exact counts of `from` are the selection's. If nobody knows whose they are, `to` gets a
 * note in their place.
 */
bool profile_takes_total(struct profile *to, const struct selector *selector,
                         const struct profile *from, const struct total *total);
