/* A file on its way in, line by line or whole, and the readers that take one. */
#pragma once

#include <zlib.h>

#include "report/read/read.h"

struct input {
	const char *name; /* For messages. */
	const struct read_options *options;
	gzFile file;
	struct buffer bytes;
	size_t consumed; /* Of `bytes`. */
	bool at_end;
	char line_end;
	size_t line_number, bad_lines;
};

/* Leaves the start of the contents in `bytes`. */
int input_open(struct input *input, const char *path, struct error *error);
void input_deinit(struct input *input);
#define AUTO_INPUT __attribute__((cleanup(input_deinit)))

int input_read_all(struct input *input, struct error *error);

struct line {
	char *text; /* Ends with a NUL, and lasts until the next line is read. */
	size_t length;
};

/* Returns 1 and the next line without its trailing white space, 0 at the end, or -errno. */
int input_line(struct input *input, struct line *ret, struct error *error);
/* Tells the user that the current line is left out. */
void input_reject(struct input *input, const char *reason);
/* Fails once what has been read has outgrown the ceiling. */
int input_check_size(const struct input *input, const struct profile *profile, struct error *error);

/* These fill a new profile of type PROFILE_OTHER. */
int read_folded(struct input *input, struct profile *profile, struct error *error);
int read_perf_script(struct input *input, struct profile *profile, struct error *error);
int read_pprof(struct input *input, struct profile *profile, struct error *error);

bool is_perf_script_header(const char *line);
