/* Seeded profiles with awkward names, and writing and reading them as emberctl does. */
#pragma once

#include "report/output.h"

/* From 0 up to `bound`, of the sequence that random_profile or srand48 started. */
size_t random_below(size_t bound);
/* Of every type in turn. Each row is one sample, with a time in whole microseconds. */
struct profile *random_profile(unsigned seed);

/* `options` is like "format=folded&by=pid". */
struct buffer written(const struct profile *profile, const char *options);
/* NULL if the bytes are refused. */
struct profile *read_back(const struct buffer *bytes);
