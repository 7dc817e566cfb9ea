/* Moving entries and rows from one profile's dictionary to another's. */
#pragma once

#include "profile/profile.h"

/* Copies each entry at its first use. `from` must not grow meanwhile. */
struct copier {
	struct profile *to;
	const struct profile *from;
	uint32_t *strings, *modules, *frames, *stacks,
		*label_sets; /* Ids in `to`; 0 until copied. */
	bool appends; /* Nothing is hashed, so `to` may get repeats and cannot be searched. */
	bool sums_addresses; /* Frames keep only those addresses that a late name may need. */
	VECTOR(uint32_t) scratch;
};

struct copier copier_between(struct profile *to, const struct profile *from);
void copier_deinit(struct copier *copier);
#define AUTO_COPIER __attribute__((cleanup(copier_deinit)))

uint32_t copier_string(struct copier *copier, uint32_t id);
uint32_t copier_module(struct copier *copier, uint32_t id);
/* Returns the frame with its ids translated for `to`, without adding it. */
struct frame copier_translate_frame(struct copier *copier, struct frame frame);
uint32_t copier_frame(struct copier *copier, uint32_t id);
uint32_t copier_stack(struct copier *copier, uint32_t id);
uint32_t copier_labels(struct copier *copier, uint32_t id);
/* Copies only the labels in `kept`, bits by enum label. The result is not cached. */
uint32_t copier_some_labels(struct copier *copier, uint32_t id, uint32_t kept);
/* Returns the row with its ids translated for `to`, without adding it. `stack` is an id in `to`. */
struct row copier_translate_row(struct copier *copier, struct row row, uint32_t stack);
void copier_row(struct copier *copier, struct row row);
void copier_total(struct copier *copier, struct total total);

/* A profile with the info, coverage, notes and losses of `model`, and no rows. */
struct profile *profile_create_like(const struct profile *model);
/* The copy omits dictionary entries that nothing uses. */
struct profile *profile_copy(const struct profile *original);

/* Joins the info, coverage and notes. Fails if the two do not measure the same thing. */
int profile_merge_info(struct profile *to, const struct profile *from, struct error *error);
/* The same, and adds the rows, losses and runs. The stated rate becomes the higher one. */
int profile_merge(struct profile *to, const struct profile *from, struct error *error);

/* Floors times to `step`, or drops them if it is 0, drops attributes, and sums equal rows. */
void profile_sum_rows(struct profile *profile, int64_t step);

/*
 * Applies late names. Each unnamed or JIT frame of `profile` takes the name of the frame in `names`
 * that has the same module, address and generation. Returns how many changed.
 */
size_t profile_amend(struct profile *profile, const struct profile *names);
/* For a type with `averages`, sets each row's count to its weight over the time covered. */
void profile_count_means(struct profile *profile);
