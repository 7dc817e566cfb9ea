#include "report/read/input.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/text.h"
#include "base/units.h"

#define CHUNK_SIZE (64 * KIB) /* Small, so that streaming text does not flush the CPU cache. */
#define MAX_LINE_SIZE (8 * MIB)
#define HEAD_SIZE (256 * KIB)
#define MAX_PROFILE_MEMORY (4096 * MIB)
#define MAX_LINES_REPORTED 20
/* A profile may hold a title or a warning, but more lines that do not parse get it refused. */
#define FEW_LINES 5
#define VALID_LINES_PER_DOUBTFUL 10

static int read_chunk(struct input *input, struct error *error)
{
	int got = gzread(input->file, buffer_extend(&input->bytes, CHUNK_SIZE), CHUNK_SIZE);
	int cause = errno;
	int status;

	input->bytes.size -= CHUNK_SIZE - MAX(got, 0);
	input->at_end = got < (int)CHUNK_SIZE;
	gzerror(input->file, &status);
	if (status == Z_ERRNO)
		return fail(error, -EIO, "cannot read %s (%s): give the path of a saved profile",
		            input->name, strerror(cause));
	if (status != Z_OK)
		return input_fail(input, error, "is damaged or cut short: copy or save it again");
	return 0;
}

static struct slice trim(char *text, size_t length)
{
	while (length > 0 && isspace((unsigned char)text[length - 1]))
		length--;
	text[length] = '\0';
	/* Skip a byte order mark on any line, since files get joined with cat. */
	size_t mark = text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	return (struct slice){text + mark, length - mark};
}

static void split_head(struct input *input)
{
	char *rest = input->head_text = copy_text(buffer_text(&input->bytes));

	for (char *text; (text = strsep(&rest, "\r\n"));) {
		struct slice line = trim(text, strlen(text));
		if (line.length > 0)
			VECTOR_PUSH(input->head, line.text);
	}
}

int input_open(struct input *input, const char *path, struct error *error)
{
	bool is_stdin = text_equal(path, "-");
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
	                  : open(path, O_RDONLY | O_CLOEXEC);

	return input_adopt(input, fd, is_stdin ? "stdin" : path, error);
}

int input_adopt(struct input *input, int fd, const char *name, struct error *error)
{
	input->name = name;
	if (fd < 0)
		return fail(error, -EIO, "cannot open %s (%s): check the path and its permissions",
		            input->name, strerror(errno));
	input->file = gzdopen(fd, "r");
	if (!input->file)
		abort();
	gzbuffer(input->file, CHUNK_SIZE / 4);
	while (!input->at_end && input->bytes.size < HEAD_SIZE)
		TRY(read_chunk(input, error));
	split_head(input);

	bool has_only_returns = !memchr(input->bytes.data, '\n', input->bytes.size) &&
	                        memchr(input->bytes.data, '\r', input->bytes.size);
	input->line_end = has_only_returns ? '\r' : '\n';
	return 0;
}

void input_deinit(struct input *input)
{
	if (input->file)
		gzclose(input->file);
	buffer_deinit(&input->bytes);
	free(input->first_bad_lines.items);
	free(input->head.items);
	free(input->head_text);
}

int input_read_all(struct input *input, size_t limit, struct error *error)
{
	while (!input->at_end) {
		if (input->bytes.size >= limit)
			return fail(error, -EFBIG, "%s holds over %s: save a shorter range",
			            input->name, format_size(limit).text);
		TRY(read_chunk(input, error));
	}
	return 0;
}

/* Reads on until a whole line is at hand, and gives its length. */
static int find_line_end(struct input *input, size_t *ret, struct error *error)
{
	struct buffer *bytes = &input->bytes;

	for (;;) {
		uint8_t *start = bytes->data + input->consumed;
		size_t left = bytes->size - input->consumed;
		uint8_t *newline = memchr(start, input->line_end, left);
		*ret = newline ? (size_t)(newline - start) : left;
		if (*ret > MAX_LINE_SIZE)
			return fail(
				error, -EFBIG,
				"%s:%zu: the line is over 8 MB long: check that this is a profile",
				input->name, input->line_number + 1);
		if (newline || input->at_end)
			return 0;
		memmove(bytes->data, start, left);
		bytes->size = left;
		input->consumed = 0;
		TRY(read_chunk(input, error));
	}
}

int input_parse_lines(struct input *input, const struct profile *profile, line_parser *parse,
                      void *reader, struct error *error)
{
	for (size_t length;;) {
		TRY(input_check_size(input, profile, error));
		TRY(find_line_end(input, &length, error));
		if (input->consumed == input->bytes.size)
			return 0;
		struct slice line = trim((char *)input->bytes.data + input->consumed, length);
		input->consumed = MIN(input->consumed + length + 1, input->bytes.size);
		input->line_number++;
		input->filled_lines += line.length > 0;
		parse(reader, line);
	}
}

void input_reject_line(struct input *input, size_t number, const char *reason)
{
	if (input->bad_lines++ < MAX_LINES_REPORTED)
		VECTOR_PUSH(input->first_bad_lines, (struct bad_line){number, reason});
}

void input_reject(struct input *input, const char *reason)
{
	input_reject_line(input, input->line_number, reason);
}

int input_check_lines(const struct input *input, size_t sound, size_t doubtful, struct error *error)
{
	if (doubtful == 0 || (doubtful < sound && doubtful <= FEW_LINES) ||
	    doubtful * VALID_LINES_PER_DOUBTFUL <= sound)
		return 0;

	const struct bad_line *first = input->first_bad_lines.items;
	AUTO_FREE char *example =
		first ? format_text(" (line %zu: %s)", first->number, first->reason)
		      : copy_text("");
	if (sound == 0)
		return fail(error, -EBADMSG, "no line of %s could be read%s: " KNOWN_FORMATS,
		            input->name, example);
	return fail(error, -EBADMSG,
	            "%s of the %s lines of %s could not be read%s: remove them, or " KNOWN_FORMATS,
	            format_count(doubtful).text, format_count(sound + doubtful).text, input->name,
	            example);
}

int input_check_size(const struct input *input, const struct profile *profile, struct error *error)
{
	if (profile_memory(profile) <= MAX_PROFILE_MEMORY)
		return 0;
	return fail(error, -EFBIG, "%s needs over 4 GB of memory: split it, or record less",
	            input->name);
}

bool line_matches_any(const char *line, const char *const *patterns)
{
	while (*patterns && !line_matches(line, *patterns))
		patterns++;
	return *patterns;
}
