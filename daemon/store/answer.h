/* Builds the profile that answers a query, reading blocks one dictionary at a time. */
#pragma once

#include "profile/near_names.h"
#include "store/block.h"

struct sum {
	uint64_t count, weight; /* They wrap around if they are negative. */
};

/* Rows of one labelled stack are summed while this key stays the same, and then flushed. */
struct sum_key {
	int64_t time;
	uint32_t thread, cpu;
};

/* The dictionary being read, and what its ids have become in the answer. */
struct source {
	struct dictionary *dictionary;
	struct copier copier;
	struct sum *sums;
	struct sum_key *keys; /* NULL if the query sums over times and threads. */
	size_t sum_count;
	uint32_t *stacks; /* By labelled stack. */
	uint8_t *selections; /* A cache by label set: enum selection, or 0 if not yet tested. */
};

struct answer {
	struct history_query query;
	struct selector selector; /* Without the tids and CPUs, which labelled stacks lack. */
	struct profile *profile;
	/* Most stacks have one row, found by stack id in `first_rows`. Further rows are hashed. */
	VECTOR(uint32_t) first_rows, other_rows;
	struct intern other_keys;
	struct span_list passes;
	struct source source;
	struct profile *near_names; /* Names to suggest if the selector matches nothing. */
	struct buffer attributes; /* Of the one row that is being flushed. */
	uint32_t over_budget; /* The id of the [over budget] stack, or 0 until it is needed. */
	bool is_budgeted; /* max_memory in [daemon] leaves no room to overshoot the ceiling. */
	bool has_lowered_ceiling; /* That setting has even lowered the query's `max_bytes`. */
	bool spans_dictionaries;
	bool omits_addresses;
	bool has_exited_pages;
	bool has_unknown_labelled_stacks;
};

/*
 * Whether rss counts the pages of processes that have exited. It does only if the selector names
 * processes, or every build and script would seem to have grown the host's memory use.
 */
static inline bool answer_keeps_exited(const struct answer *answer)
{
	return selector_labels(answer->query.selector) &
	       (1U << LABEL_PID | 1U << LABEL_TID | 1U << LABEL_COMM);
}

/* Blocks give their trace ids only along with the threads. */
static inline bool answer_needs_threads(const struct answer *answer)
{
	return answer->query.keep_threads || answer->query.keep_traces;
}

void answer_init(struct answer *answer, const struct history_query *query);
void answer_deinit(struct answer *answer);
#define AUTO_ANSWER __attribute__((cleanup(answer_deinit)))

/* Takes the dictionary of the blocks that follow, and destroys the one before. */
void answer_use(struct answer *answer, struct dictionary *dictionary);
int answer_add(struct answer *answer, struct block_reader *reader, struct error *error);
struct profile *answer_finish(struct answer *answer);

/* In sums.c. `range` overlaps the block. */
void answer_sum_rows(struct answer *answer, struct block_reader *reader, struct span range);
void answer_flush_sums(struct answer *answer);
/* The index of the row with the same key as `row`. If there is none, records and returns `next`. */
size_t answer_find_row(struct answer *answer, const struct row *row, size_t next);

/* In answer_limit.c: how an answer keeps within its ceiling. */
void answer_apply_budget(struct answer *answer);
bool answer_exceeds(const struct answer *answer, size_t bytes);
void answer_downsample(struct answer *answer); /* Only for an answer without times. */
void omit_addresses(struct profile *names);
/* Sets `source.stacks` for these ids. If not all fit, the lightest become [over budget]. */
void answer_copy_stacks(struct answer *answer, uint32_t *ids, size_t count);
uint32_t answer_copy_stack(struct answer *answer, struct pair pair);

/* In stacks.c. Copying one stack returns its id in the answer; copying many sets `stacks`. */
uint32_t source_copy_stack(struct source *source, struct pair pair);
void source_copy_stacks(struct source *source, const uint32_t *ids, size_t count);
