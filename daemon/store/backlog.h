/* The queue of batches not saved yet. The caller locks a backlog; a batch needs no lock. */
#pragma once

#include <stdatomic.h>

#include "store/excerpt.h"

/* Never changes once it is in a backlog. */
struct batch {
	atomic_int references;
	uint64_t serial; /* Batches of one serial are saved together. */
	bool is_names; /* Late names rather than samples. */
	int64_t run;
	enum profile_type type;
	struct span span;
	double samples;
	size_t size;
	struct profile *profile; /* NULL if it is packed. */
	struct origins origins;
	struct buffer packed;
};

/* Copies the rows, and only the entries that they use. */
struct batch *batch_of_samples(const struct profile *profile);
struct batch *batch_of_names(const struct profile *names);
/* The batch's profile. If it had to be unpacked, it is also left in `*owned` to be destroyed. */
const struct profile *batch_open(const struct batch *batch, struct profile **owned);

/* Serials start at random, so one saved by an earlier daemon is too far off to match here. */
static inline bool batch_is_saved(const struct batch *batch, uint64_t last_saved)
{
	return last_saved - batch->serial < UINT32_MAX;
}

/* In the order of their serials. */
struct backlog {
	struct batch **items;
	size_t count, capacity;
	size_t size, unpacked_size;
};

void backlog_deinit(struct backlog *backlog);
#define AUTO_BACKLOG __attribute__((cleanup(backlog_deinit)))

void backlog_push(struct backlog *backlog, struct batch *batch); /* Takes the reference. */
void backlog_remove(struct backlog *backlog, size_t first, size_t count);
void backlog_remove_saved(struct backlog *backlog, uint64_t last_saved);
/* New references to about `size` bytes of batches from `first` on. A serial is never split. */
struct backlog backlog_share(const struct backlog *backlog, size_t first, size_t size);

size_t backlog_first_unpacked(const struct backlog *backlog);
/* The same contents, merged and compressed, under the last serial. */
struct backlog backlog_pack(const struct backlog *unpacked);
/* Puts the result of backlog_pack in the place of the batches that it was made from. */
void backlog_adopt_packed(struct backlog *backlog, const struct backlog *packed);
