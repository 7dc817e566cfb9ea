/*
 * A stretch is a run of a file's code with one rule and one name. Samples land on ever new
 * addresses of the same few functions, and within a known stretch those need no worker and no I/O.
 */
#pragma once

#include "base/memory.h"
#include "collector/site_table.h"

struct stretch {
	uint32_t earlier; /* The one before it in its page, counted from 1. */
	uint32_t rule, frame; /* Of the site by which it was found. */
	uint16_t start, end, found_at; /* In the page. */
	uint8_t role;
};

/* A zeroed table is empty and ready. */
struct stretches {
	struct intern pages;
	VECTOR(uint32_t) latest; /* By page, counted from 1. */
	VECTOR(struct stretch) all;
};

void stretches_deinit(struct stretches *stretches);
size_t stretches_memory(const struct stretches *stretches);

/* What holds for `site` holds for `before` bytes ahead of it, and `after` bytes from it on. */
void stretches_add(struct stretches *stretches, const struct site *site, uint64_t before,
                   uint64_t after);
/* NULL if none covers the key. `ret_distance` leads from the stretch's own site to the key. */
const struct stretch *stretches_find(const struct stretches *stretches, struct site_key key,
                                     int *ret_distance);
