/* What is wrong with a profile's stacks and names, binary by binary. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"

/* A new array of objects, the most samples first. emberctl(1) lists their fields. */
json_t *findings_json(const struct profile *profile);
