/*
 * An excerpt is a batch's rows and the entries of the collector's dictionary that they use, copied
 * without hashing. That dictionary lives long, and batches use much the same entries, so the saver
 * can recognise them by their original ids.
 */
#pragma once

#include "profile/select.h"

/* Maps an excerpt's frame and stack ids to their ids in the source profile. */
struct origins {
	uint64_t source; /* Ids keep their meaning while this stays the same. 0 if they may not. */
	struct id_list frames, stacks;
};

void origins_deinit(struct origins *origins);

/* The rows, and only the entries that they use. Its strings cannot be searched. */
struct profile *excerpt_of(const struct profile *profile, struct origins *ret);
