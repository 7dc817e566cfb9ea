/* Folded text, as Ember, BCC, async-profiler and the stackcollapse scripts write it. */
#include <ctype.h>

#include "base/log.h"
#include "base/text.h"
#include "report/read/foreign.h"
#include "report/read/readers.h"

#define LARGEST_COUNT 0x1p63

/* Words and a number, without a ';'. It may be a thread that has no frames, or any other text. */
struct doubtful_line {
	size_t number;
	uint32_t word;
	struct row row;
};

struct folded_reader {
	struct input *input;
	struct profile *profile;
	struct intern words; /* Frames as they are spelt. */
	VECTOR(uint32_t) frames_of_words;
	VECTOR(struct intern_bytes) line_words;
	struct frame_list stack;
	bool is_named_folded; /* By the file's ending. */
	size_t sound_lines, two_column_lines;
	size_t first_call, last_call; /* The numbers of the first and last lines that hold a ';'. */
	bool looks_like_table; /* A lone name is repeated or has a count of 0. */
	struct intern roots; /* The first words of the valid lines. */
	struct intern doubtful_words;
	VECTOR(struct doubtful_line) doubtful;
};

/* Cuts a suffix such as _[k]. async-profiler has _[0] for the JVM's interpreter, _[1] for C1. */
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
	const char *text = word.bytes;

	/* stackcollapse-perf.pl puts brackets around a module that has its own: "[[vdso]]". */
	if (word.size > 4 && memcmp(text, "[[", 2) == 0 &&
	    memcmp(text + word.size - 2, "]]", 2) == 0)
		frame.name = profile_add_text(profile, text + 1, word.size - 2);
	else if (frame.kind == FRAME_JIT || frame.kind == FRAME_INTERPRETED)
		frame.name = profile_add_text(profile, text, word.size);
	else
		frame.name = foreign_add_name(profile, text, word.size);
	return foreign_add_frame(profile, frame);
}

static void split_words(struct folded_reader *reader, const char *at, const char *end)
{
	reader->line_words.count = 0;
	for (const char *next; at < end; at = next + 1) {
		next = memchr(at, ';', end - at) ?: end;
		/* Skip a bare "_[i]", which stackcollapse-perf.pl makes from "operator->()". */
		if (next - at != 4 || memcmp(at, "_[i]", 4) != 0 || reader->line_words.count == 0)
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
			foreign_mark_kernel(reader->profile, &reader->stack.items[i]);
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

static bool is_call_line(const char *text)
{
	const char *end = text + strlen(text);
	double count;

	return strchr(text, ';') && take_count(text, &end, &count);
}

/* One word, or several as in "[over budget]", "f (a.py)" and "A::operator new". */
static bool is_like_function(const char *start, const char *end)
{
	size_t length = end - start;
	bool has_letter = false;

	for (const char *at = start; at < end; at++)
		has_letter |= isalpha((unsigned char)*at) || *at & 0x80;
	if (!has_letter || strchr(":=,.", end[-1]) || memchr(start, '\t', length))
		return false;
	return !memchr(start, ' ', length) || strchr(")]>", end[-1]) ||
	       memmem(start, length, "::", 2) || text_starts_with(start, "operator ");
}

/* In a sentence, as in a log, a space follows every ';'. */
static bool is_like_prose(const char *start, const char *end)
{
	for (const char *at = start; (at = memchr(at, ';', end - at)); at++)
		if (at[1] != ' ')
			return false;
	return true;
}

static void add_line(struct folded_reader *reader, const char *start, const char *end, double count)
{
	const char *semicolon = reader->is_named_folded || !is_like_prose(start, end)
	                                ? memchr(start, ';', end - start)
	                                : NULL;
	size_t number = reader->input->line_number;
	struct row row = parse_stack(reader, start, end);

	row.count = row.weight = count;
	if (!semicolon && !is_like_function(start, end)) {
		uint32_t word = intern_add(&reader->doubtful_words, start, end - start);
		VECTOR_PUSH(reader->doubtful, (struct doubtful_line){number, word, row});
		return;
	}

	uint32_t known = reader->roots.count;
	bool is_repeat = intern_add(&reader->roots, start, (semicolon ?: end) - start) < known;
	reader->looks_like_table |= is_repeat || count == 0;
	reader->sound_lines++;
	if (semicolon) {
		reader->first_call = reader->first_call ?: number;
		reader->last_call = number;
	}
	if (count > 0)
		profile_add_row(reader->profile, row);
	reader->two_column_lines += take_count(start, &end, &count);
}

static void parse_line(void *context, struct slice line)
{
	struct folded_reader *reader = context;
	const char *start = skip_blanks(line.text);
	const char *end = line.text + line.length;
	/* A thread may be named "#1 job". */
	bool is_comment =
		*start == '#' && !(isdigit((unsigned char)start[1]) && is_call_line(start));
	double count;

	if (is_comment && !isblank((unsigned char)start[1]) && is_call_line(start))
		input_reject(reader->input, "it is a stack, but starts with '#' as a comment does");
	if (start == end || is_comment)
		return;
	if (take_count(start, &end, &count))
		add_line(reader, start, end, count);
	else
		input_reject(reader->input, "it does not end in a count, as in 'main;work 12'");
}

/*
 * A doubtful line before or after all the stacks is a title or a total, unless its name is the
 * first frame of some stack.
 */
static int settle_doubtful_lines(struct folded_reader *reader, struct error *error)
{
	size_t unconfirmed = reader->input->bad_lines;

	for (size_t i = 0; i < reader->doubtful.count; i++) {
		const struct doubtful_line *line = &reader->doubtful.items[i];
		const struct intern *words = &reader->doubtful_words;
		bool is_root = intern_find(&reader->roots, intern_key(words, line->word),
		                           intern_key_size(words, line->word)) != INTERN_ABSENT;
		bool is_inside =
			line->number > reader->first_call && line->number < reader->last_call;
		bool is_sound =
			is_root || (reader->is_named_folded && (is_inside || !reader->first_call));
		reader->sound_lines += is_sound;
		unconfirmed += !is_sound;
		if (!is_sound && !is_inside)
			input_reject_line(reader->input, line->number,
			                  "it ends in a number, but is not a stack");
		else if (line->row.count > 0)
			profile_add_row(reader->profile, line->row);
	}
	return input_check_lines(reader->input, reader->sound_lines, unconfirmed, error);
}

/* Much other text has lines that end in a number. */
static int check_format(struct folded_reader *reader, struct error *error)
{
	const struct input *input = reader->input;

	if (!reader->first_call && !reader->is_named_folded &&
	    reader->sound_lines + reader->doubtful.count > input->bad_lines &&
	    (reader->looks_like_table || reader->doubtful.count + input->bad_lines > 0))
		return input_fail(input, error,
		                  "has no stack such as 'main;work 12': " KNOWN_FORMATS
		                  "; if each line is one frame and its count, end the file's name "
		                  "in .folded");
	if (reader->sound_lines > 1 && reader->two_column_lines == reader->sound_lines)
		return input_fail(input, error,
		                  "has two numbers on every line, as a diff has: draw it with "
		                  "flamegraph.pl, or give emberctl diff the two profiles");
	return settle_doubtful_lines(reader, error);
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
	intern_deinit(&reader->roots);
	intern_deinit(&reader->doubtful_words);
	free(reader->doubtful.items);
	free(reader->frames_of_words.items);
	free(reader->line_words.items);
	free(reader->stack.items);
}

/* Tested before Go's text and JSON, since a frame's name can look like the start of any format. */
bool is_folded(const struct input *input)
{
	return input->head.count > 0 && is_call_line(input->head.items[0]);
}

int read_folded(struct input *input, struct profile *profile, struct error *error)
{
	__attribute__((cleanup(reader_deinit))) struct folded_reader reader = {input, profile};

	reader.is_named_folded = strcasestr(text_basename(input->name), ".folded") ||
	                         strcasestr(text_basename(input->name), ".collapsed");
	TRY(input_parse_lines(input, profile, parse_line, &reader, error));
	TRY(check_format(&reader, error));
	if (input->options->needs_kernel_marks && profile->rows.count > 0 &&
	    !has_kernel_frames(profile))
		log_warning("%s marks no frame as the kernel's, so all count as user frames: "
		            "save it with --annotate, or as an .ember file",
		            input->name);
	return 0;
}
