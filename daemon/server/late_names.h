/* Names from the debug files that are on this machine now, for samples from before they came. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"

/* Remembers what each debug file said, and which files stall. Any worker thread may use it. */
struct late_names;

struct late_names *late_names_create(int control_fd); /* It lasts as long as the process. */
/* Ends all waiting for helpers, so that the server can stop. */
void late_names_stop(struct late_names *names);

/* Names the profile's frames in place. Trouble becomes a note in it. */
void late_names_add(struct late_names *names, struct profile *profile);
/* Gives those of doctor's findings that want a debug file the package that holds it. */
void late_names_add_packages(struct late_names *names, struct profile *profile, json_t *findings);
