/* The frames of a profile that a debug file could tell more about, module by module. */
#pragma once

#include "debuginfo/places.h"
#include "profile/profile.h"

struct lacking_module {
	VECTOR(uint32_t) frames; /* Only those that some row uses. */
	uint32_t pids[MAX_PIDS_FOR_A_MODULE];
	size_t pid_count;
};

struct lacking {
	struct lacking_module *modules; /* By the module's id. */
	size_t count; /* 0 if no frame lacks anything. */
};

/* Whether any frame lacks a name or, if they are wanted, its lines. */
bool profile_can_be_enriched(const struct profile *profile, bool with_lines);

struct lacking lacking_gather(const struct profile *profile, bool with_lines);
void lacking_deinit(struct lacking *lacking);
#define AUTO_LACKING __attribute__((cleanup(lacking_deinit)))

/* Its strings last until the next addition to the profile. */
struct wanted_module lacking_wanted(const struct lacking *lacking, const struct profile *profile,
                                    uint32_t module);
/* Where to look an unnamed frame up. */
uint64_t lacking_address(const struct profile *profile, uint32_t frame);
/* Names a frame in every stack that holds it. "" leaves it as it is. */
void lacking_set_name(struct profile *profile, uint32_t frame, const char *name);
