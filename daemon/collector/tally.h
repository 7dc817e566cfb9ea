/*
 * The dictionary that samples are tallied by. A site's unwind rule and name are looked up once,
 * and every later sample there costs one hash lookup. When the dictionary has grown to its budget
 * it is emptied, and fills again with what is running then.
 */
#pragma once

#include "collector/stretches.h"
#include "process/process.h"
#include "profile/encoding.h"
#include "runtime/languages.h"

struct tally {
	struct profile *profile;
	struct dictionary_mark sent;
	uint64_t epoch;
	struct site_table sites;
	struct stretches stretches;
	VECTOR(struct language_frame) languages; /* By frame. */
	struct intern label_keys;
	VECTOR(uint32_t) label_sets; /* By label key. */
	VECTOR(uint64_t) identities; /* By label set: the last thread seen with it. */
};

void tally_init(struct tally *tally);
void tally_deinit(struct tally *tally);
void tally_reset(struct tally *tally);
size_t tally_memory(const struct tally *tally);

/* A site lasts until the next one is added. */
static inline const struct site *tally_find_site(const struct tally *tally, struct site_key key)
{
	return site_table_find(&tally->sites, key);
}

struct site *tally_add_site(struct tally *tally, struct site_key key, struct unwind_rule rule,
                            const struct frame *frame);
/* Adds the site if a known stretch covers it. NULL if none does. */
const struct site *tally_derive_site(struct tally *tally, struct site_key key);

/* `process` is NULL for a sample that belongs to none. */
uint32_t tally_labels(struct tally *tally, const struct raw_sample *sample,
                      const struct process *process);
