/* What the targets that read the history share. */
#pragma once

#include "fuzz.h"
#include "store/answer.h"

/* A dictionary, and one block of samples from the minute before the stopped clock. */
struct stored {
	struct buffer dictionary, block;
	struct block_key key;
};

void stored_init(struct stored *stored, unsigned seed);
/* The same samples, rolled up. */
void stored_roll_up(struct stored *stored, enum level level);

/* Takes the checksum and the compression off stored bytes, which a fuzzer cannot get past. */
void append_unsealed(struct buffer *out, const struct buffer *stored, uint64_t seed);
struct buffer sealed(struct cursor columns, uint64_t seed);

/* Answers a query from them, as far as they can be read. False if either is damaged. */
bool stored_answer(const struct stored *stored, const struct history_query *query,
                   struct profile **ret);
/* Asks one of several kinds of query, and checks the answer. */
bool check_stored(const struct stored *stored, size_t choice);
