/*
 * Holds the collector to its shares of max_memory, by what the kernel says is resident, since the
 * tables' own estimates miss what libraries keep and what the allocator wastes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pressure {
	int statm_fd;
	/* Resident file and ring pages just after all binaries' were released. */
	size_t file_floor;
	size_t ring_memory; /* The size of the rings when `file_floor` was measured. */
	size_t heap_floor; /* Resident heap after the last malloc_trim(). */
	unsigned checks_to_skip;
	int64_t evicted_at, tidied_at;
	uint64_t evictions;
	bool is_starved; /* Eviction was not enough, so nothing new is looked up. */
	uint64_t samples_hurried; /* Samples that were refused a lookup because of `is_starved`. */
};

struct collector;

void pressure_init(struct pressure *pressure);
/* With the lock held, after anything that may have taken memory. */
void pressure_relieve(struct collector *collector);
/* The same after each lookup. To stay cheap, it skips checks while memory is far from its limit. */
void pressure_count_lookup(struct collector *collector);
/* Every few seconds, even without max_memory: gives back file pages and free heap. */
void pressure_tidy(struct collector *collector, int64_t now);

/* A sample that is refused its lookup keeps its process, its weight and the cached frames. */
static inline bool pressure_forbids_lookup(struct pressure *pressure)
{
	pressure->samples_hurried += pressure->is_starved;
	return pressure->is_starved;
}
