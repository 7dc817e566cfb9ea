/* Names frames from debug files that were installed only after the samples were taken. */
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
/* To each doctor finding about a missing debug file, adds the package that provides the file. */
void late_names_add_packages(struct late_names *names, struct profile *profile, json_t *findings);
