/*
 * A code map tells what lies at an address in one process's generated code. It is read from JIT
 * maps, or by a runtime's own reader from the process. One thread at a time may use it.
 */
#pragma once

#include "model/advice.h"
#include "process/process.h"
#include "process/roots.h"
#include "runtime/runtime.h"

/* What a reader may know of the process, gathered while the collector's tables cannot change. */
struct code_map_inputs {
	struct roots *roots;
	struct lineage lineage;
	struct space *space;
	int64_t born;
	bool is_gone;
	uint8_t runtime; /* One that generates code, or RUNTIME_NONE. */
	struct interpreter_layout layout; /* What `identify` has found, if anything. */
	uint64_t bias;
};

/* A reader's own struct begins with this, and keeps it up to date. */
struct code_map {
	const struct code_reader *reader;
	int64_t updated_at; /* It answers for samples up to this time. */
	uint32_t changes; /* Rises whenever more code may have a name. */
	uint32_t advice;
	enum gap_reason gap; /* Why an address that is not found has no name. */
	bool is_rewritten; /* See `rewrites_map` in runtime.h. */
	uint64_t mounts[2]; /* Of the files that it holds open. */
	int64_t too_late_at; /* When it last read code that may have changed since its sample. */
};

/* Asks about a frame being unwound; or, if `frame` is NULL, about an allocated object's `type`. */
struct frame_query {
	const struct user_state *state;
	const struct walk_frame *frame;
	int64_t time;
	uint64_t type;
};

struct code_reader {
	/* These may block. */
	struct code_map *(*attach)(const struct code_map_inputs *inputs); /* NULL to refuse. */
	void (*detach)(struct code_map *map);
	void (*update)(struct code_map *map, const struct code_map_inputs *inputs);
	/* Afterwards, `describe` succeeds for this address unless `find` gives 0. */
	void (*read)(struct code_map *map, struct proc_addr at, int64_t time);

	/* These do no I/O. */
	size_t (*memory)(const struct code_map *map);
	void (*forget)(struct code_map *map); /* Gives back its memory, until the next update. */
	/* A number, below 2^29, for the code that lay there at that time; 0 if there was none. */
	uint32_t (*find)(const struct code_map *map, struct proc_addr at, int64_t time);
	/* The frame with its rule and role. False if there is none, or if it has yet to be read. */
	bool (*describe)(const struct code_map *map, struct proc_addr at, int64_t time,
	                 struct code_description *ret);

	/*
	 * These replace `find`, `read` and `describe` where an address alone does not identify a
	 * frame. `find_frame` does no I/O, and succeeds after `read_frame`. The number that it
	 * gives stands for an unwind rule and its frames, if any, until `changes` rises.
	 * `describe_frame` sets the rule even if there is no frame.
	 */
	bool (*find_frame)(struct code_map *map, const struct frame_query *query, uint64_t *ret);
	void (*read_frame)(struct code_map *map, const struct frame_query *query);
	bool (*describe_frame)(const struct code_map *map, uint64_t number, unsigned depth,
	                       struct code_description *ret);

	/* Gives a thread's full name, or NULL. `find_thread` succeeds after `read_thread`. */
	bool (*find_thread)(const struct code_map *map, const struct raw_sample *sample,
	                    const char **ret);
	void (*read_thread)(struct code_map *map, const struct raw_sample *sample);
};

static inline bool runtime_names_threads(uint8_t runtime)
{
	return runtimes[runtime]->reader && runtimes[runtime]->reader->find_thread;
}

/* The reader of perf maps and jitdumps. It attaches to any process, with no inputs and no I/O. */
extern const struct code_reader jit_map_reader;
