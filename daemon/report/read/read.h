/* Reading saved profiles, ours and other tools', gzipped or not. The contents tell the format. */
#pragma once

#include "profile/profile.h"

struct read_options {
	char *sample_index; /* Which of the file's measures; NULL for the usual. */
	bool first_frame_is_comm; /* Folded text does not say whether it is. */
	bool needs_pids, needs_kernel_marks; /* Warn about text that does not tell these. */
};

extern const struct option_group read_options_group;

/* "-" is stdin. Each line of text that cannot be read is logged as a warning, with its number. */
int profile_read(const char *path, const struct read_options *options, struct profile **ret,
                 struct error *error);
/* The same for an open file, which it borrows. `name` is for messages. */
int profile_read_fd(int fd, const char *name, const struct read_options *options,
                    struct profile **ret, struct error *error);
