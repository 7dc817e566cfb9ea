/* The counts of samples under the names that status and --summary share. */
#pragma once

#include <jansson.h>

#include "profile/quality.h"

/* Adds the counts to `object`. */
void quality_to_json(const struct quality *quality, json_t *object);
