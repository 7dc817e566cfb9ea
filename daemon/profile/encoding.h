/* The versioned, lossless encoding of a profile. docs/formats.md describes the bytes. */
#pragma once

#include "profile/profile.h"

#define PROFILE_MAGIC "EMBR"
#define PROFILE_VERSION 2

/* A whole profile as an `ember` file: the magic, the version and one zstd frame. Appends. */
void profile_encode(const struct profile *profile, struct buffer *out);
bool profile_is_encoded(const void *bytes, size_t size);
int profile_decode(const void *bytes, size_t size, struct profile **ret, struct error *error);

/* How much of a growing dictionary the other side has. Starts zeroed. */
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
