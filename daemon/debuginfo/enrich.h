/*
 * Late symbolization: adds names, source lines and inlined frames to a finished profile. They come
 * from debug files, which are found by build id on this machine or through debuginfod. It forks,
 * and may take long.
 */
#pragma once

#include "debuginfo/unresolved.h"

/* Only names, in place, and only from files that the collector may have lacked. */
void profile_add_late_names(struct profile *profile, const struct places *places);

/* A new profile, in which unnamed frames have the names that could be found, and so for lines. */
struct profile *profile_enrich(const struct profile *profile, const struct places *places,
                               bool with_lines);

/* Adds a note that lists the files whose frames have no lines. */
void profile_note_missing_lines(struct profile *profile);

#define STILL_FETCHING "debug files are still being fetched from debuginfod: ask again later"
