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
	size_t file_floor; /* Resident in files and rings while no binary had a page mapped. */
	size_t ring_memory; /* When that was measured. */
	size_t heap_floor; /* Resident after it was last trimmed. */
	unsigned checks_to_skip;
	int64_t evicted_at, tidied_at;
	uint64_t evictions;
	bool is_starved; /* Eviction was not enough, so nothing new is looked up. */
	uint64_t samples_hurried; /* Those that were resolved with a mark for that reason. */
};

struct collector;

void pressure_init(struct pressure *pressure);
/* With the lock held, after anything that may have taken memory. */
void pressure_relieve(struct collector *collector);
/* The same after one lookup, of which there are many: it measures less often with room to spare. */
void pressure_count_lookup(struct collector *collector);
/* Every few seconds, whatever the ceiling: gives back what has piled up. */
void pressure_tidy(struct collector *collector, int64_t now);

/* A sample that is refused its lookup keeps its process, its weight and the cached frames. */
static inline bool pressure_forbids_lookup(struct pressure *pressure)
{
	pressure->samples_hurried += pressure->is_starved;
	return pressure->is_starved;
}
