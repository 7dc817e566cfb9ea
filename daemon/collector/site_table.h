/*
 * A site is a place in some code. Every frame of every sample is looked up here, nearly always with
 * cold caches, so a key and all that is known of it share half a cache line.
 */
#pragma once

#include "base/intern.h"
#include "model/unwind_rule.h"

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
static_assert(sizeof(struct site_key) == 16, "compared bytewise: no padding allowed");

struct site {
	struct site_key key;
	uint32_t rule; /* Most sites share theirs with many others. */
	uint32_t frame;
	uint8_t role; /* enum code_role */
	bool is_used;
};
static_assert(sizeof(struct site) == 32, "two to a cache line");

/* A zeroed table is empty and ready. A pointer into it lasts until the next addition. */
struct site_table {
	struct site *slots;
	uint32_t slot_count, count;
	struct intern rules;
};

void site_table_deinit(struct site_table *table);
size_t site_table_memory(const struct site_table *table);

const struct site *site_table_find(const struct site_table *table, struct site_key key);
/* Replaces a site that has the same key. */
struct site *site_table_add(struct site_table *table, struct site_key key, struct unwind_rule rule,
                            uint32_t frame);
/* For a key that is about to be looked up, so that several cache misses overlap. */
void site_table_prefetch(const struct site_table *table, struct site_key key);

static inline const struct unwind_rule *site_table_rule(const struct site_table *table,
                                                        uint32_t rule)
{
	return (const struct unwind_rule *)table->rules.arena.data + rule;
}
