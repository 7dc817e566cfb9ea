/* The JSON that the answers of `emberctl stalls` and `emberctl events` share. */
#pragma once

#include "base/json.h"
#include "profile/own_frames.h"

/* A new object: the time, the thread, its unit and container, and unless it is empty the stack. */
json_t *describe_occurrence(struct own_frames *own, int64_t time, uint32_t label_set,
                            struct stack stack);
/* A new object with the range, `list` under `key`, and notes on what was not recorded. */
json_t *describe_occurrences(struct profile *profile, const char *key, json_t *list, size_t found);
