/*
 * The dictionary that samples are tallied by. A site is a place in some code; its unwind rule and
 * its name are looked up once, and every later sample there costs one hash lookup. When the
 * dictionary has grown to its budget it is emptied, and fills again with what is running then.
 */
#pragma once

#include "base/unwind_rule.h"
#include "process/process.h"
#include "profile/encoding.h"

enum site_owner {
	SITE_IN_IMAGE, /* By the image's serial and a file offset. */
	SITE_IN_UNREAD_FILE, /* By the mapped file's serial and a file offset. */
	SITE_IN_PROCESS, /* By the serial of the process's generator and an address. */
	SITE_IN_KERNEL, /* By an address. */
};

struct site_key {
	uint64_t place;
	uint32_t serial;
	uint32_t owner : 2;
	uint32_t generation : 30;
};
static_assert(sizeof(struct site_key) == 16, "hashed bytewise: no padding allowed");

struct site {
	struct unwind_rule rule;
	uint32_t frame;
	uint8_t role; /* enum code_role */
};

struct tally {
	struct profile *profile;
	struct dictionary_mark sent;
	uint64_t epoch;
	struct intern site_keys;
	VECTOR(struct site) sites;
	struct intern label_keys;
	VECTOR(uint32_t) label_sets; /* By label key. */
	VECTOR(uint64_t) identities; /* By label set: the last thread seen with it. */
};

void tally_init(struct tally *tally);
void tally_deinit(struct tally *tally);
void tally_reset(struct tally *tally);
size_t tally_memory(const struct tally *tally);

/* A site lasts until the next one is added. */
const struct site *tally_find_site(const struct tally *tally, struct site_key key);
struct site *tally_add_site(struct tally *tally, struct site_key key, struct unwind_rule rule,
                            const struct frame *frame);

/* `process` is NULL for a sample that belongs to none. */
uint32_t tally_labels(struct tally *tally, const struct raw_sample *sample,
                      const struct process *process);
