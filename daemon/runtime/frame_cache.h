/*
 * Caches what a runtime's own reader found at each address, for runtimes whose code does not move.
 * A unit is code that may be freed as a whole, such as a module. A unit is read again after each
 * sample in it, and its names apply only to samples between two readings that agree.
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
	/* The start of the frame's unit, and a hash of its contents; 0 if it is never freed. */
	uint64_t unit, identity;
	/* The name to use if the code may be newer than the sample. NULL for [unknown]. */
	const char *unsure_name;
	bool is_old; /* The first reading of its unit holds for earlier samples too. */
};

/* These serve as the members of struct code_reader. */
void frame_cache_detach(struct code_map *map);
void frame_cache_update(struct code_map *map, const struct code_map_inputs *inputs);
size_t frame_cache_memory(const struct code_map *map);
void frame_cache_forget(struct code_map *map);
bool frame_cache_find(struct code_map *map, const struct frame_query *query, uint64_t *ret);
/* A description with neither a name nor a gap reason gives only an unwind rule, and no frame. */
bool frame_cache_describe(const struct code_map *map, uint64_t number, unsigned depth,
                          struct code_description *ret);

void frame_cache_keep(struct frame_cache *cache, const struct frame_query *query,
                      const struct found_frame *reading);
