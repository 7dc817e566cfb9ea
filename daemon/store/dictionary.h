/*
 * What the blocks of some hours share: names, frames, stacks as a tree, and label sets. Each pair
 * of a stack and a label set, a labelled stack, has an id too, so a stored row needs only that.
 */
#pragma once

#include "profile/merge.h"
#include "store/columns.h"
#include "store/excerpt.h"
#include "store/pairs.h"

/* These labels are stored in each row, not in the dictionary, and roll-up drops them. */
#define THREAD_LABELS (1U << LABEL_TID | 1U << LABEL_CPU)

enum dictionary_table {
	TABLE_STRINGS,
	TABLE_MODULES,
	TABLE_FRAMES,
	TABLE_NODES,
	TABLE_LABEL_SETS,
	TABLE_LABELLED_STACKS,
	TABLE_COUNT,
};

struct dictionary {
	int64_t id;
	struct profile *names; /* Its stacks and rows are unused; tid and cpu labels are 0. */
	struct pairs nodes; /* The parent node, or 0 for a root, and the frame. */
	/* first = label set * 2, plus 1 for lost samples; second = the leaf node. */
	struct pairs labelled_stacks;
	uint32_t saved[TABLE_COUNT]; /* Entries with lower ids are already stored in parts. */
	VECTOR(uint32_t) renamed; /* Frames that have changed since they were saved. */
	/* A cache that maps the last source profile's frame and stack ids to this dictionary's. */
	struct origins known;
};

struct dictionary *dictionary_create(int64_t id);
void dictionary_destroy(struct dictionary *dictionary); /* NULL is fine. */
DEFINE_CLEANUP(struct dictionary *, dictionary_destroy)

uint32_t dictionary_count(const struct dictionary *dictionary, enum dictionary_table table);
size_t dictionary_memory(const struct dictionary *dictionary);
bool dictionary_has_unsaved(const struct dictionary *dictionary);
void dictionary_amend(struct dictionary *dictionary, const struct profile *names);

static inline uint32_t labelled_stack_labels(struct pair pair)
{
	return pair.first >> 1;
}

static inline bool labelled_stack_is_lost(struct pair pair)
{
	return pair.first & 1;
}

/* Brings the rows of one profile into a dictionary. */
struct importer {
	struct dictionary *dictionary;
	struct copier copier;
	uint32_t *nodes; /* By the profile's stack ids; 0 until imported. */
	const struct origins *origins;
};

/* `origins` may be NULL. */
struct importer importer_between(struct dictionary *to, const struct profile *from,
                                 const struct origins *origins);
void importer_deinit(struct importer *importer);
#define AUTO_IMPORTER __attribute__((cleanup(importer_deinit)))
uint32_t importer_labelled_stack(struct importer *importer, const struct row *row);

/* A dictionary is stored as parts, each with what was added since the one before. */
void dictionary_encode_unsaved(struct dictionary *dictionary, struct buffer *out);
void dictionary_encode_whole(struct dictionary *dictionary, struct buffer *out);

/* How much of a dictionary to decode, from the fastest to the slowest. */
enum dictionary_use {
	USE_LABELS, /* No frames and no nodes. */
	USE_STACKS, /* Entries can be read, but not looked up or added. */
	USE_CHANGES,
};

/* False if the part is damaged or is not the next one. What was decoded so far stays valid. */
bool dictionary_decode(struct dictionary *dictionary, struct cursor part, enum dictionary_use use);
