/* The samples of one type in one window of time, as numbers that refer to a dictionary. */
#pragma once

#include "base/clock.h"
#include "store/dictionary.h"
#include "store/history.h"

/* A block starts on the first level and merges into the next as it ages. The values are on disk. */
enum level {
	LEVEL_DAMAGED = -1, /* Only the key is kept, so that answers can say what is missing. */
	LEVEL_FRESH, /* Written by one save, and not merged yet. */
	LEVEL_EXACT,
	LEVEL_FINE, /* From here on without the tid and cpu labels, and trace ids. */
	LEVEL_COARSE,
	LEVEL_COUNT,
};

struct level_info {
	int64_t step; /* Times are floored to this. */
	int64_t window; /* No block crosses a multiple of this. */
	bool is_exact; /* It has threads and CPUs. */
};

extern const struct level_info levels[LEVEL_COUNT];

#define MAX_WINDOW HOUR

/* What the index knows of a block. The checksum covers these bytes. */
struct block_key {
	int64_t level;
	struct span span; /* Aligned to the level's step. */
	int64_t type;
	int64_t run; /* Within one run of the daemon and the clock, time only goes forward. */
	int64_t dictionary;
	int64_t period;
};

static inline bool block_keeps_rows(const struct block_key *key)
{
	return key->type >= 0 && key->type < PROFILE_TYPE_COUNT &&
	       profile_types[key->type].keeps_rows;
}

/* Blocks of types that keep every row, such as stalls, merge as they age but stay exact. */
static inline struct level_info block_level(const struct block_key *key)
{
	return block_keeps_rows(key)
	               ? (struct level_info){MILLISECOND, levels[key->level].window, true}
	               : levels[key->level];
}

struct block_row {
	uint32_t tick; /* Steps since the block's start. */
	uint32_t labelled_stack;
	uint32_t thread; /* The tid minus the pid. */
	uint32_t cpu;
	size_t trace; /* The offset of its struct trace_ids in `traces`, plus 1; 0 for none. */
	int64_t count, weight;
};

/* Keeps overlaps, unlike profile_cover; a span that continues the last one lengthens it. */
void span_list_add(struct span_list *list, struct span span);

struct block {
	struct block_key key;
	struct span_list covered;
	VECTOR(uint32_t) notes; /* Strings of the dictionary. */
	VECTOR(struct block_row) rows;
	struct buffer traces;
};

void block_deinit(struct block *block);
#define AUTO_BLOCK __attribute__((cleanup(block_deinit)))

/* An empty block over the whole window that holds `key.span.start`. */
struct block block_for_window(struct block_key key);
void block_add_note(struct block *block, uint32_t note);
/* Puts the rows in the order of the level, and sums those that are equal. Gives how many stay. */
size_t block_rows_sort(struct block_row *rows, size_t count, const struct block_key *key);
/* Sorts the rows and narrows the key's span to what the block holds. */
void block_encode(struct block *block, struct buffer *out);
uint64_t block_checksum_seed(const struct block_key *key);

#define BLOCK_ROWS_AT_ONCE 256

/* Zeroed, it is ready, and it may be opened again and again. */
struct block_reader {
	struct block head; /* Without rows. */
	struct columns columns;
	size_t rows_left;
	bool with_threads; /* Also decode thread ids, CPUs and trace ids. */
	const uint8_t *traces;
	struct block_row last;
	uint32_t highest_labelled_stack;
};

void block_reader_deinit(struct block_reader *reader);
#define AUTO_BLOCK_READER __attribute__((cleanup(block_reader_deinit)))

/* Borrows `bytes`. False if they are damaged. */
bool block_reader_open(struct block_reader *reader, const struct block_key *key,
                       struct cursor bytes, bool with_threads);
/* The number of rows read; 0 at the end. The caller must range-check their ids and ticks. */
size_t block_reader_next(struct block_reader *reader, struct block_row rows[BLOCK_ROWS_AT_ONCE]);

static inline const struct trace_ids *block_row_trace(const uint8_t *traces,
                                                      const struct block_row *row)
{
	static const struct trace_ids none;

	return row->trace ? (const struct trace_ids *)(traces + row->trace - 1) : &none;
}

/* Merges the reader's block into `block`, which must share its dictionary and span its time. */
void block_absorb(struct block *block, struct block_reader *reader);

struct block_list {
	struct block *items;
	size_t count, capacity;
};

void block_list_deinit(struct block_list *blocks);
#define AUTO_BLOCK_LIST __attribute__((cleanup(block_list_deinit)))

/* Adds rows, coverage and notes to fresh blocks, one for each window. `origins` may be NULL. */
void block_list_import(struct block_list *blocks, struct dictionary *dictionary,
                       const struct profile *profile, const struct origins *origins, int64_t run);
