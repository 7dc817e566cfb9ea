/*
 * The collector's dictionary lives long, and every batch names much the same entries of it. Those
 * that a batch uses are cut out without hashing, and are recognised by their old ids when saved.
 */
#pragma once

#include "profile/select.h"

/* Where an excerpt's frames and stacks came from, by their ids in the excerpt. */
struct origins {
	uint64_t source; /* Within one source, an id always means the same. 0 promises nothing. */
	struct id_list frames, stacks;
};

void origins_deinit(struct origins *origins);

/* The rows, and only the entries that they use. Its strings cannot be searched. */
struct profile *excerpt_of(const struct profile *profile, struct origins *ret);
