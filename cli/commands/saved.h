/* Saved profiles, for render and diff: reading them, and naming them from files on this machine. */
#pragma once

#include "client/download.h"
#include "command.h"
#include "profile/select.h"
#include "profile/waits.h"
#include "report/output.h"
#include "report/read/read.h"

struct saved_options {
	struct read_options read;
	struct selector selector;
	struct wait_selector waits;
	char *symfs;
	struct text_list debug_folders;
	char *debuginfod;
};

extern const struct option_group symbols_options_group;

/* Adds each operand to `operands`, and fetches those that are URLs. */
int saved_fetch(const struct invocation *call, struct downloads *operands, struct error *error);
/* Keeps the selected samples. Fails if the file lacks a label that is selected on. */
int saved_select(const char *path, const struct saved_options *options, struct profile *profile,
                 struct error *error);
/* Reads a profile, and applies saved_select. */
int saved_read(const struct download *operand, const struct saved_options *options,
               const struct output_options *output, struct profile **ret, struct error *error);
/* May replace *profile. Without options, names come from this machine's own debug files. */
int saved_add_symbols(const struct saved_options *options, bool with_lines,
                      struct profile **profile, struct error *error);
