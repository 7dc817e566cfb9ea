/*
 * The times for which the store must have blocks. A file beside the database keeps them, since a
 * database that lost its log, or was removed, cannot tell what it lacks.
 */
#pragma once

#include "store/block.h"

struct saved_span {
	int64_t type, run;
	struct span span;
};

/* The spans of one type and run neither overlap nor meet. Zeroed, it is empty. */
struct manifest {
	struct saved_span *items;
	size_t count, capacity;
};

void manifest_deinit(struct manifest *manifest);
#define AUTO_MANIFEST __attribute__((cleanup(manifest_deinit)))

static inline struct saved_span saved_span_of(const struct block_key *key)
{
	return (struct saved_span){key->type, key->run, key->span};
}

void manifest_add(struct manifest *manifest, struct saved_span added);
void manifest_remove(struct manifest *manifest, struct saved_span removed);
void manifest_expire(struct manifest *manifest, int64_t before);
struct manifest manifest_copy(const struct manifest *manifest);

/* Adds the file's spans, and gives the store's version; 0 if the file is missing or damaged. */
int64_t manifest_read(struct manifest *manifest, const char *path);
/* After a failure there is no file, since an outdated one would report losses. */
void manifest_write(const struct manifest *manifest, const char *path, int64_t version, bool flush);
