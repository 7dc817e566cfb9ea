/* For each format, a test of the start of a file, and a function that reads all of it. */
#pragma once

#include "report/read/input.h"

#define MAX_BINARY_SIZE (1024 * MIB)

/* Fills a new profile of type PROFILE_OTHER. */
typedef int reader_function(struct input *input, struct profile *profile, struct error *error);

bool is_bcc(const struct input *input);
bool is_bpftrace(const struct input *input);
bool is_folded(const struct input *input);
bool is_go_text(const struct input *input);
bool is_json(const struct input *input);
bool is_perf_script(const struct input *input);
bool is_pprof(const struct input *input);

reader_function read_bcc, read_bpftrace, read_folded, read_go_text, read_json, read_perf_script,
	read_pprof;

/* Formats that are known but not read. The error names the format and its converter. */
bool is_other_binary_format(const struct input *input);
bool is_other_text_format(const struct input *input);
reader_function refuse_other_format;
