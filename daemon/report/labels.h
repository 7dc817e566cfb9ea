/* Labels as reports spell them: in --by, as root frames, and as the keys of pprof labels. */
#pragma once

#include "ember/limits.h"
#include "report/output.h"

#define LABEL_BIT(label) (1U << (label))
#define ROOT_NAME_SIZE (EMBER_MAX_NAME + 16)

/* NULL for those that are not shown, and for custom ones. */
extern const char *const label_names[LABEL_COUNT];
extern const struct option_type option_root_keys; /* struct root_keys */

/* The labels that these root frames are made from. */
uint32_t root_keys_labels(const struct root_keys *keys);
/* The labels that any row has. */
uint32_t profile_labels_in_use(const struct profile *profile);
/* What --by asked for, or else the process name, if the profile has one. */
struct root_keys root_keys_or_comm(const struct root_keys *keys, const struct profile *profile);

/* False for lost samples that belong to no process: they get no root frames. */
bool row_has_roots(const struct profile *profile, const struct row *row);
/* Folded text has no labels: if it names a process, that is its first frame already. */
bool root_is_in_stack(const struct profile *profile, uint32_t label_set,
                      const struct root_key *key);
const char *root_key_title(const struct root_key *key);
/* Moves the attributes that `keys` name into the label sets, from which root frames are made. */
void root_keys_promote(const struct root_keys *keys, struct profile *profile);
void root_name(const struct profile *profile, uint32_t label_set, const struct root_key *root,
               char out[static ROOT_NAME_SIZE]);
