/*
 * What a runtime's own reader has found at each address, for one whose code does not move. A unit
 * is code that may be freed as a whole, such as a module. It is read again after the samples that
 * it is in, and names only those that lie between two readings which agree.
 */
#pragma once

#include "base/records.h"
#include "runtime/code_map.h"
#include "runtime/vm_memory.h"

struct code_unit {
	uint64_t identity;
	int64_t since, checked_at;
};

struct cached_frame {
	uint32_t number, unsure_number;
	uint64_t unit, identity;
};

/* A reader's own struct begins with this. */
struct frame_cache {
	struct code_map map;
	uint32_t pid;
	uint64_t landmark; /* An address that can be read for as long as the process lives. */
	bool is_gone;
	int64_t freed_at; /* When code was last found to have been freed. */
	RECORDS(struct cached_frame) frames;
	RECORDS(struct code_unit) units;
	struct intern descriptions;
};

struct found_frame {
	struct code_description description;
	uint64_t unit,
		identity; /* Its start and a hash of what it holds; 0 if it is never freed. */
	const char *unsure_name; /* For a sample that it may be newer than. NULL for [unknown]. */
	bool is_old; /* The first reading of its unit holds for earlier samples too. */
};

/* These serve as the members of struct code_reader. */
void frame_cache_detach(struct code_map *map);
void frame_cache_update(struct code_map *map, const struct code_map_inputs *inputs);
size_t frame_cache_memory(const struct code_map *map);
void frame_cache_forget(struct code_map *map);
bool frame_cache_find(struct code_map *map, const struct frame_query *query, uint64_t *ret);
/* A description without a name or a gap reason is a rule alone. */
bool frame_cache_describe(const struct code_map *map, uint64_t number, unsigned depth,
                          struct code_description *ret);

void frame_cache_keep(struct frame_cache *cache, const struct frame_query *query,
                      const struct found_frame *reading);
