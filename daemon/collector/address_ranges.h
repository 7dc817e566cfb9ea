/*
 * Ranges of a file's code that have one unwind rule and one name. Samples land on ever new
 * addresses of the same few functions, and within a known range those need no worker and no I/O.
 */
#pragma once

#include "base/memory.h"
#include "collector/address_cache.h"

struct address_range {
	uint32_t earlier; /* The previous range of its page: an index in `all` plus 1, or 0. */
	uint32_t rule, frame; /* Those of the address `found_at`. */
	uint16_t start, end, found_at; /* Offsets in the page. */
	struct runtime_code code;
};

/* A zeroed table is empty and ready. */
struct address_ranges {
	struct intern pages;
	VECTOR(uint32_t) latest; /* Each page's newest range: an index in `all` plus 1. */
	VECTOR(struct address_range) all;
};

void address_ranges_deinit(struct address_ranges *ranges);
size_t address_ranges_memory(const struct address_ranges *ranges);

/* Extends the rule and name of `cached` to `before` bytes below it and `after` bytes from it. */
void address_ranges_add(struct address_ranges *ranges, const struct cached_address *cached,
                        uint64_t before, uint64_t after);
/* NULL if none covers the key. `ret_distance` is the key's offset from the range's `found_at`. */
const struct address_range *address_ranges_find(const struct address_ranges *ranges,
                                                struct address_key key, int *ret_distance);
