/* Folded text, as Ember, BCC, async-profiler and the stackcollapse scripts write it. */
#include <ctype.h>
#include <string.h>

#include "base/log.h"
#include "report/read/foreign.h"
#include "report/read/input.h"

#define LARGEST_COUNT 0x1p63

struct folded_reader {
	struct input *input;
	struct profile *profile;
	struct intern words[2]; /* Frames as they are spelt, outside and inside the kernel part. */
	VECTOR(uint32_t) frames_of_words[2];
	struct frame_list stack;
	size_t two_column_lines;
};

/* The digits are async-profiler's, for a JVM's interpreter and its first compiler. */
static enum frame_kind take_annotation(const char *word, size_t *length, enum frame_kind otherwise)
{
	static const char letters[] = "kji01";
	static const enum frame_kind kinds[] = {FRAME_KERNEL, FRAME_JIT, FRAME_INLINED,
	                                        FRAME_INTERPRETED, FRAME_JIT};
	size_t mark_length = strlen("_[k]");

	if (*length <= mark_length)
		return otherwise;
	const char *mark = word + *length - mark_length;
	const char *letter = memchr(letters, mark[2], ARRAY_LENGTH(kinds));
	if (mark[0] != '_' || mark[1] != '[' || !letter || mark[3] != ']')
		return otherwise;
	*length -= mark_length;
	return kinds[letter - letters];
}

static uint32_t frame_of(struct folded_reader *reader, const char *word, size_t length,
                         bool in_kernel)
{
	uint32_t id = intern_add(&reader->words[in_kernel], word, length);

	if (id == reader->frames_of_words[in_kernel].count) {
		struct frame frame = {
			.kind = take_annotation(word, &length,
		                                in_kernel ? FRAME_KERNEL : FRAME_NATIVE)};
		frame.name = profile_add_text(reader->profile, word, length);
		VECTOR_PUSH(reader->frames_of_words[in_kernel],
		            foreign_add_frame(reader->profile, frame));
	}
	return reader->frames_of_words[in_kernel].items[id];
}

static struct row parse_stack(struct folded_reader *reader, const char *start, const char *end)
{
	struct row row = {0};
	bool in_kernel = false;

	reader->stack.count = 0;
	for (const char *at = start, *next; at < end; at = next + 1) {
		next = memchr(at, ';', end - at) ?: end;
		size_t length = next - at;
		if (reader->input->options->first_frame_is_comm && at == start && *at != '[') {
			struct labels labels = {0};
			labels.value[LABEL_COMM] = profile_add_text(reader->profile, at, length);
			row.labels = profile_add_labels(reader->profile, &labels);
			continue;
		}
		VECTOR_PUSH(reader->stack, frame_of(reader, at, length, in_kernel));
		/* BCC puts "-" before the kernel frames, and "--" before a waker's stack. */
		if (*at == '-' && length <= 2 && at[length - 1] == '-')
			in_kernel = length == 1;
	}
	row.stack = foreign_add_stack(reader->profile, &reader->stack);
	return row;
}

/* Takes a number and the blanks before it off the end of the text. */
static bool take_count(const char *start, const char **end, double *ret)
{
	const char *word = *end;
	char *parsed;

	while (word > start && word[-1] && strchr("0123456789.eE+", word[-1]))
		word--;
	if (word == start || !isblank((unsigned char)word[-1]))
		return false;
	*ret = strtod(word, &parsed);
	if (word == *end || parsed != *end || *ret >= LARGEST_COUNT)
		return false;
	for (*end = word; *end > start && isblank((unsigned char)(*end)[-1]);)
		--*end;
	return true;
}

static void parse_line(struct folded_reader *reader, struct line line)
{
	const char *start = line.text + strspn(line.text, " \t");
	const char *end = line.text + line.length;
	double count;

	if (start == end || *start == '#')
		return;
	if (!take_count(start, &end, &count)) {
		input_reject(reader->input, "it does not end in a count, as in 'main;work 12'");
		return;
	}
	if (memchr(start, '\r', end - start)) {
		input_reject(reader->input,
		             "it holds a carriage return: end lines with LF or CRLF");
		return;
	}

	struct row row = parse_stack(reader, start, end);
	row.count = row.weight = count;
	if (count > 0)
		profile_add_row(reader->profile, row);
	reader->two_column_lines += count > 0 && take_count(start, &end, &count);
}

static void reader_deinit(struct folded_reader *reader)
{
	for (size_t i = 0; i < ARRAY_LENGTH(reader->words); i++) {
		intern_deinit(&reader->words[i]);
		free(reader->frames_of_words[i].items);
	}
	free(reader->stack.items);
}

int read_folded(struct input *input, struct profile *profile, struct error *error)
{
	__attribute__((cleanup(reader_deinit))) struct folded_reader reader = {input, profile};
	struct line line;
	int status;

	while ((status = input_line(input, &line, error)) > 0) {
		parse_line(&reader, line);
		TRY(input_check_size(input, profile, error));
	}
	if (profile->rows.count > 1 && reader.two_column_lines == profile->rows.count)
		log_warning("%s has two numbers on every line, as a diff has, and the first is "
		            "taken as "
		            "part of a name: to compare, give emberctl diff the two profiles",
		            input->name);
	return status;
}
