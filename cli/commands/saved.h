/* Saved profiles, for render and diff. */
#pragma once

#include "profile/select.h"
#include "report/output.h"
#include "report/read/read.h"

/* Reads a file, and keeps the selected samples. Fails if it lacks a label that is selected on. */
int saved_read(const char *path, const struct read_options *options,
               const struct selector *selector, const struct output_options *output,
               struct profile **ret, struct error *error);
