/*
 * A finding is one cause of truncated stacks, unnamed frames or lost samples in a profile. It names
 * the binary or process, the samples affected and a remedy. Findings are computed from the profile
 * alone, with no I/O.
 */
#pragma once

#include <jansson.h>

#include "model/advice.h"
#include "profile/profile.h"

/*
 * The findings that doctor prints, as a new array with the most samples first. emberctl(1) lists
 * their fields. `advisor` supplies the remedies that depend on a runtime.
 */
json_t *findings_json(const struct profile *profile, const struct advisor *advisor);

/* The finding that asks for this file's debug symbols, or NULL. */
json_t *findings_wanting_debug_file(json_t *findings, const char *path, const char *build_id);
/* Replaces the finding's general advice with the command that installs its debug package. */
void finding_set_package(json_t *finding, const char *package, const char *command,
                         bool is_in_container);
