/* The versioned, lossless encoding of a profile. docs/formats.md describes the bytes. */
#pragma once

#include "base/cursor.h"
#include "profile/profile.h"

#define PROFILE_MAGIC "EMBR"
#define PROFILE_VERSION 2
#define MAX_STORED_LABELS 64

/* A whole profile as an `ember` file: the magic, the version and one zstd frame. Appends. */
void profile_encode(const struct profile *profile, struct buffer *out);
bool profile_is_encoded(const void *bytes, size_t size);
int profile_decode(const void *bytes, size_t size, struct profile **ret, struct error *error);

/* How many entries of each dictionary table have been sent so far. Starts zeroed. */
struct dictionary_mark {
	uint32_t strings, modules, frames, stacks, label_sets;
};

/* Appends the dictionary's additions since `mark`, then the info and the rows. Moves `mark`. */
void profile_encode_additions(const struct profile *profile, struct dictionary_mark *mark,
                              struct buffer *out);
/*
 * Adds to the dictionary of `profile`, and replaces its info, coverage, notes and rows. After a
 * failure the profile is only fit to be destroyed.
 */
int profile_decode_additions(struct profile *profile, const void *bytes, size_t size,
                             struct error *error);

/* Shared with the history's files. The "rest" of a frame is all but its address and name. */
void encode_frame_rest(struct buffer *out, const struct frame *frame);
void decode_frame_rest(struct cursor *in, const struct profile *profile, struct frame *frame);
struct module decode_module(struct cursor *in, const struct profile *profile);
/* Reads labels `first` up to `end`. An older file has fewer; a newer file's extras are skipped. */
void decode_labels(struct cursor *in, const struct profile *profile, int first, int end,
                   struct labels *labels);
