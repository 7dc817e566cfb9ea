/* Names, source lines and inlined frames for a finished profile. It forks, and may take long. */
#pragma once

#include "debuginfo/places.h"
#include "profile/profile.h"

/* Whether any frame still lacks what a debug file could give it. */
bool profile_can_be_enriched(const struct profile *profile, bool with_lines);

/* A new profile, in which unnamed frames have the names that could be found, and so for lines. */
struct profile *profile_enrich(const struct profile *profile, const struct places *places,
                               bool with_lines);

/* Adds a note that lists the files whose frames have no lines. */
void profile_note_missing_lines(struct profile *profile);
