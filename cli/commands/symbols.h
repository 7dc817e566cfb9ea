/* Names and lines for a saved profile, from files on this machine. */
#pragma once

#include "options/option.h"
#include "profile/profile.h"

struct symbols_options {
	char *symfs;
	struct text_list debug_folders;
	char *debuginfod;
};

extern const struct option_group symbols_options_group;

/* May replace *profile. Without options, names come from this machine's own debug files. */
int add_symbols(const struct symbols_options *options, bool with_lines, struct profile **profile,
                struct error *error);
