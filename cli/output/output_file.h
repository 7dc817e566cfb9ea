/* Where output goes. A file appears whole or not at all. NULL and "-" stand for stdout. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

struct output_file {
	FILE *stream;
	char *path;
	char *temporary; /* NULL for stdout, a device or a pipe. */
};

bool is_standard_output(const char *path);
/* Finds out now, and without changing the file, what output_file_open would say later. */
int output_file_check(const char *path, struct error *error);

int output_file_open(struct output_file *file, const char *path, struct error *error);
int output_file_commit(struct output_file *file, struct error *error);
/* Discards what was not committed. A zeroed struct is fine. */
void output_file_deinit(struct output_file *file);
#define AUTO_OUTPUT_FILE __attribute__((cleanup(output_file_deinit)))
