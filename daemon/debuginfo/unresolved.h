/* The frames of a profile that lack names or source lines, grouped by module. */
#pragma once

#include "debuginfo/places.h"
#include "profile/profile.h"

struct unresolved_module {
	VECTOR(uint32_t) frames; /* Only those that some row uses. */
	uint32_t pids[MAX_PIDS_FOR_A_MODULE];
	size_t pid_count;
};

struct unresolved {
	struct unresolved_module *modules; /* By the module's id. */
	size_t count; /* 0 if no frame lacks anything. */
};

/* Whether any frame lacks a name or, if they are wanted, its lines. */
bool profile_can_be_enriched(const struct profile *profile, bool with_lines);

struct unresolved unresolved_gather(const struct profile *profile, bool with_lines);
void unresolved_deinit(struct unresolved *unresolved);
#define AUTO_UNRESOLVED __attribute__((cleanup(unresolved_deinit)))

/* Its strings last until the next addition to the profile. */
struct wanted_module unresolved_wanted(const struct unresolved *unresolved,
                                       const struct profile *profile, uint32_t module);
/* The address at which to look up an unnamed frame. */
uint64_t unresolved_address(const struct profile *profile, uint32_t frame);
/* Names a frame in every stack that holds it. "" leaves it as it is. */
void unresolved_set_name(struct profile *profile, uint32_t frame, const char *name);
