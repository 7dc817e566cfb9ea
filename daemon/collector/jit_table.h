/* The processes that generate code, each with its code map. Called with the collector's lock. */
#pragma once

#include "collector/state.h"
#include "runtime/code_map.h"
#include "runtime/memo.h"

/* A process that generates code. While it is busy, `map`, `memo` and `places` are a worker's. */
struct jit_process {
	struct process *process;
	uint32_t serial;
	struct code_map *map;
	struct memo memo;
	uint8_t runtime;
	size_t mappings_seen; /* How many mappings it had when `runtime` was looked for. */
	uint8_t attach_attempts; /* Attempts to attach the runtime's own reader. */
	int64_t next_attach;
	bool is_busy;
	int64_t last_used;
	int64_t cpu_paid_until; /* Its lookups have used its share of CPU time up to this moment. */
	uint64_t mounts[2]; /* A copy, since `map` may be with a worker. */
	size_t memory;

	struct intern places; /* Addresses that wait for a late name, as struct open_place. */
	uint32_t overflows;
	uint32_t changes_tried; /* The map's `changes` when `places` were last looked up. */
	int64_t oldest_place, settled_at;
	UT_hash_handle hh;
};

struct jit_process *jit_table_find(const struct collector *collector,
                                   const struct process *process);
struct jit_process *jit_table_get(struct collector *collector,
                                  struct process *process); /* Or adds it. */
void jit_table_remove(struct collector *collector, struct jit_process *entry);
void jit_table_close_removed(struct collector *collector); /* For a worker. */

/* Each frees maps, which are read again when a sample needs them. */
void jit_table_forget(struct jit_process *entry);
void jit_table_trim(struct collector *collector, size_t memory, int64_t now); /* Of idle ones. */
void jit_table_shed(struct collector *collector); /* Down to their share of max_memory. */
