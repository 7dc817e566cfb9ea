/*
 * Late symbolization: adds names, source lines and inlined frames to a finished profile. They come
 * from debug files, which are found by build id on this machine or through debuginfod. It forks,
 * and may take long.
 */
#pragma once

#include "debuginfo/unresolved.h"

/*
 * Adds names but no lines, in place. Uses only files with a symbol table, which the collector may
 * have lacked.
 */
void profile_add_late_names(struct profile *profile, const struct places *places);

/* Returns a copy with the missing names that could be found, and lines too if `with_lines`. */
struct profile *profile_enrich(const struct profile *profile, const struct places *places,
                               bool with_lines);

/* Adds a note that lists the files whose frames have no lines. */
void profile_note_missing_lines(struct profile *profile);

#define STILL_FETCHING "debug files are still being fetched from debuginfod: ask again later"
