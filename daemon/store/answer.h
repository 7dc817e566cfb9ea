/* Builds the profile that answers a query, from one dictionary's blocks after another's. */
#pragma once

#include "profile/near_names.h"
#include "store/block.h"

struct sum {
	uint64_t count, weight; /* They wrap around if they are negative. */
};

/* What else the rows of a labelled stack's sum share. When it changes, the sum is flushed. */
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
	uint8_t *selections; /* Each an enum selection, or 0, by label set. */
};

struct answer {
	struct history_query query;
	struct selector selector; /* Without the tids and CPUs, which labelled stacks lack. */
	struct profile *profile;
	/* Most stacks have one row, which is found without hashing. The others go by their key. */
	VECTOR(uint32_t) first_rows, other_rows;
	struct intern other_keys;
	struct span_list passes;
	struct source source;
	struct profile *near_names; /* Gathered for as long as nothing has matched. */
	struct buffer attributes; /* Of the one row that is being flushed. */
	uint32_t over_budget; /* That stack's id in the profile, once it has one. */
	bool is_budgeted; /* max_memory in [daemon] leaves no room to overshoot the ceiling. */
	bool has_lowered_ceiling; /* It even leaves less than the query's own. */
	bool spans_dictionaries;
	bool omits_addresses;
	bool has_exited_pages;
	bool has_unknown_labelled_stacks;
};

/* Or every build and script would seem to have grown the host. */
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
/* The row that equals `row`, or else `next`, which is then noted as being that row. */
size_t answer_find_row(struct answer *answer, const struct row *row, size_t next);

/* In answer_limit.c: how an answer keeps within its ceiling. */
void answer_apply_budget(struct answer *answer);
bool answer_exceeds(const struct answer *answer, size_t bytes);
void answer_downsample(struct answer *answer); /* Only one without times. */
void omit_addresses(struct profile *names);
/* Sets `source.stacks` for these ids: for the lightest to [over budget], if not all fit. */
void answer_copy_stacks(struct answer *answer, uint32_t *ids, size_t count);
uint32_t answer_copy_stack(struct answer *answer, struct pair pair);

/* In stacks.c. The first gives the stack's id in the answer; the second sets `source->stacks`. */
uint32_t source_copy_stack(struct source *source, struct pair pair);
void source_copy_stacks(struct source *source, const uint32_t *ids, size_t count);
