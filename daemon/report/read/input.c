#include "report/read/input.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"

#define CHUNK_SIZE (64 * KIB) /* Small, so that text passing through does not empty the cache. */
#define MAX_LINE_SIZE (8 * MIB)
#define MAX_BINARY_SIZE (1024 * MIB)
#define MAX_PROFILE_MEMORY (4096 * MIB)
#define MAX_LINES_REPORTED 20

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
		return fail(error, -EBADMSG, "%s is damaged or cut short: copy or save it again",
		            input->name);
	return 0;
}

int input_open(struct input *input, const char *path, struct error *error)
{
	bool is_stdin = text_equal(path, "-");
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
	                  : open(path, O_RDONLY | O_CLOEXEC);

	input->name = is_stdin ? "stdin" : path;
	if (fd < 0)
		return fail(error, -EIO, "cannot open %s (%s): check the path and its permissions",
		            input->name, strerror(errno));
	input->file = gzdopen(fd, "r");
	if (!input->file)
		abort();
	gzbuffer(input->file, CHUNK_SIZE / 4);
	TRY(read_chunk(input, error));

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
}

int input_read_all(struct input *input, struct error *error)
{
	while (!input->at_end) {
		if (input->bytes.size >= MAX_BINARY_SIZE)
			return fail(error, -EFBIG, "%s holds over 1 GB: save a shorter range",
			            input->name);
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

int input_line(struct input *input, struct line *ret, struct error *error)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";

	TRY(find_line_end(input, &ret->length, error));
	if (input->consumed == input->bytes.size)
		return 0;
	ret->text = (char *)input->bytes.data + input->consumed;
	input->consumed = MIN(input->consumed + ret->length + 1, input->bytes.size);
	input->line_number++;
	while (ret->length > 0 && isspace((unsigned char)ret->text[ret->length - 1]))
		ret->length--;
	ret->text[ret->length] = '\0';
	/* On any line, since files are joined with cat. */
	if (text_starts_with(ret->text, byte_order_mark)) {
		ret->text += strlen(byte_order_mark);
		ret->length -= strlen(byte_order_mark);
	}
	return 1;
}

void input_reject(struct input *input, const char *reason)
{
	if (input->bad_lines++ < MAX_LINES_REPORTED)
		log_warning("%s:%zu: left out: %s", input->name, input->line_number, reason);
}

int input_check_size(const struct input *input, const struct profile *profile, struct error *error)
{
	if (profile_memory(profile) <= MAX_PROFILE_MEMORY)
		return 0;
	return fail(error, -EFBIG, "%s needs over 4 GB of memory: split it, or record less",
	            input->name);
}
