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
	struct intern words; /* Frames as they are spelt. */
	VECTOR(uint32_t) frames_of_words;
	VECTOR(struct intern_bytes) line_words;
	struct frame_list stack;
	size_t two_column_lines;
};

/* The digits are async-profiler's, for a JVM's interpreter and its first compiler. */
static enum frame_kind take_annotation(const char *word, size_t *length)
{
	static const char letters[] = "kji01";
	static const enum frame_kind kinds[] = {FRAME_KERNEL, FRAME_JIT, FRAME_INLINED,
	                                        FRAME_INTERPRETED, FRAME_JIT};
	size_t mark_length = strlen("_[k]");

	if (*length <= mark_length)
		return FRAME_NATIVE;
	const char *mark = word + *length - mark_length;
	const char *letter = memchr(letters, mark[2], ARRAY_LENGTH(kinds));
	if (mark[0] != '_' || mark[1] != '[' || !letter || mark[3] != ']')
		return FRAME_NATIVE;
	*length -= mark_length;
	return kinds[letter - letters];
}

static uint32_t add_frame(struct profile *profile, struct intern_bytes word)
{
	struct frame frame = {.kind = take_annotation(word.bytes, &word.size)};

	frame.name = profile_add_text(profile, word.bytes, word.size);
	return foreign_add_frame(profile, frame);
}

static void split_words(struct folded_reader *reader, const char *at, const char *end)
{
	reader->line_words.count = 0;
	for (const char *next; at < end; at = next + 1) {
		next = memchr(at, ';', end - at) ?: end;
		VECTOR_PUSH(reader->line_words, (struct intern_bytes){at, next - at});
	}
}

static void find_frames(struct folded_reader *reader, const struct intern_bytes *words,
                        size_t count)
{
	struct frame_list *stack = &reader->stack;

	RESERVE(stack->items, stack->capacity, count);
	stack->count = count;
	intern_add_all(&reader->words, words, count, stack->items);
	for (size_t i = 0; i < count; i++) {
		if (stack->items[i] == reader->frames_of_words.count)
			VECTOR_PUSH(reader->frames_of_words, add_frame(reader->profile, words[i]));
		stack->items[i] = reader->frames_of_words.items[stack->items[i]];
	}
}

/* BCC puts "-" before the kernel frames, and "--" before a waker's stack. */
static void mark_kernel_frames(struct folded_reader *reader, const struct intern_bytes *words)
{
	bool in_kernel = false;

	for (size_t i = 0; i < reader->stack.count; i++) {
		if (words[i].size - 1 < 2 && memcmp(words[i].bytes, "--", words[i].size) == 0) {
			in_kernel = words[i].size == 1;
		} else if (in_kernel) {
			struct frame frame =
				*profile_frame(reader->profile, reader->stack.items[i]);
			frame.kind = frame.kind == FRAME_NATIVE ? FRAME_KERNEL : frame.kind;
			reader->stack.items[i] = profile_add_frame(reader->profile, &frame);
		}
	}
}

static struct row parse_stack(struct folded_reader *reader, const char *start, const char *end)
{
	bool has_comm = reader->input->options->first_frame_is_comm && *start != '[';
	struct row row = {0};

	split_words(reader, start, end);

	const struct intern_bytes *words = reader->line_words.items;
	if (has_comm) {
		struct labels labels = {0};
		labels.value[LABEL_COMM] =
			profile_add_text(reader->profile, words->bytes, words->size);
		row.labels = profile_add_labels(reader->profile, &labels);
	}
	find_frames(reader, words + has_comm, reader->line_words.count - has_comm);
	mark_kernel_frames(reader, words + has_comm);
	row.stack = foreign_add_stack(reader->profile, &reader->stack);
	return row;
}

/* Takes a number and the blanks before it off the end of the text. */
static bool take_count(const char *start, const char **end, double *ret)
{
	const char *word = *end;
	char *parsed;

	while (word > start && word[-1] && strchr("0123456789.eE+-", word[-1]))
		word--;
	if (word == start || *word == '-' || !isblank((unsigned char)word[-1]))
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

	struct row row = parse_stack(reader, start, end);
	row.count = row.weight = count;
	if (count > 0)
		profile_add_row(reader->profile, row);
	reader->two_column_lines += count > 0 && take_count(start, &end, &count);
}

static bool has_kernel_frames(const struct profile *profile)
{
	for (uint32_t id = 1; id < profile->frames.count; id++)
		if (profile_frame(profile, id)->kind == FRAME_KERNEL)
			return true;
	return false;
}

static void reader_deinit(struct folded_reader *reader)
{
	intern_deinit(&reader->words);
	free(reader->frames_of_words.items);
	free(reader->line_words.items);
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
		            "taken as part of a name: to compare, give emberctl diff the two "
		            "profiles",
		            input->name);
	if (input->options->needs_kernel_marks && profile->rows.count > 0 &&
	    !has_kernel_frames(profile))
		log_warning("%s marks no frame as the kernel's, so all count as user frames: "
		            "save it with --annotate, or as an .ember file",
		            input->name);
	return status;
}
