/* An input file, read line by line or whole. */
#pragma once

#include <fnmatch.h>
#include <string.h>
#include <zlib.h>

#include "report/read/read.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define KNOWN_FORMATS                                                                           \
	"give folded stacks, an ember, pprof, cpuprofile or speedscope file, or the output of " \
	"perf script, bpftrace or BCC"

struct bad_line {
	size_t number;
	const char *reason;
};

struct input {
	const char *name; /* For messages. */
	const struct read_options *options;
	gzFile file;
	struct buffer bytes;
	size_t consumed; /* Of `bytes`. */
	bool at_end;
	char line_end;
	size_t line_number, filled_lines, bad_lines;
	VECTOR(struct bad_line) first_bad_lines;
	/* The first lines that are not blank, trimmed. They tell the format. */
	VECTOR(const char *) head;
	char *head_text;
};

/* Leaves the start of the contents in `bytes` and `head`. */
int input_open(struct input *input, const char *path, struct error *error);
/* The same for an open file, and takes over `fd`. If `fd` is -1, fails with errno as the cause. */
int input_adopt(struct input *input, int fd, const char *name, struct error *error);
void input_deinit(struct input *input);
#define AUTO_INPUT __attribute__((cleanup(input_deinit)))

/* Fails as soon as the contents pass `limit`. */
int input_read_all(struct input *input, size_t limit, struct error *error);

struct slice {
	const char *text;
	size_t length;
};

/* The line has no trailing white space, ends with a NUL, and lasts only for the call. */
typedef void line_parser(void *reader, struct slice line);

/* Parses each line in turn, and checks the size of the profile that they make. */
int input_parse_lines(struct input *input, const struct profile *profile, line_parser *parse,
                      void *reader, struct error *error);
/* Records that a line is left out. `reason` is a constant. */
void input_reject(struct input *input, const char *reason);
void input_reject_line(struct input *input, size_t number, const char *reason);
/* Fails with a message about the contents, which starts with the file's name. */
#define input_fail(input, error, format, ...) \
	fail(error, -EBADMSG, "%s " format, (input)->name, ##__VA_ARGS__)
/* Fails if so many lines are `doubtful`, not valid, that the text must be of some other format. */
int input_check_lines(const struct input *input, size_t sound, size_t doubtful,
                      struct error *error);
/* Fails once what has been read has outgrown the ceiling. */
int input_check_size(const struct input *input, const struct profile *profile, struct error *error);

static inline const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

/* Whether the text is made of these characters alone, and is not empty. */
static inline bool consists_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

/* A shell pattern. */
static inline bool line_matches(const char *line, const char *pattern)
{
	return fnmatch(pattern, line, 0) == 0;
}

bool line_matches_any(const char *line, const char *const *patterns); /* NULL ends them. */
#define MATCHES_ANY(line, ...) line_matches_any(line, (const char *const[]){__VA_ARGS__, NULL})
