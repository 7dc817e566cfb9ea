/*
 * The stacks that BCC's and libbpf-tools' programs print without -f: indented frames from the leaf,
 * then the thread, then a number. memleak puts its numbers before the frames.
 */
#include <ctype.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/order.h"
#include "report/read/foreign.h"
#include "report/read/readers.h"
#include "report/read/tracer_frames.h"

#define LEAK_REPORT "*] Top [0-9]* stacks with outstanding allocations:"
#define LEAK "[0-9]* bytes in [0-9]* allocations from stack"
#define MAX_DIGITS 18

struct bcc_reader {
	struct input *input;
	struct profile *profile;
	double scale;
	/* The open stack. */
	size_t first_line; /* 0 if there is none. */
	struct frame_list frames;
	/* offwaketime prints the waker's frames first, from its name to its leaf. */
	size_t waker_frames;
	struct labels labels;
	struct row leak;
};

static bool is_count(const char *text)
{
	return consists_of(text, DIGITS) && strlen(text) <= MAX_DIGITS;
}

static bool names_thread(const char *text)
{
	return MATCHES_ANY(text, "-[ \t]*([0-9]*)", "waker:[ \t]*", "target:[ \t]*");
}

static bool is_banner(const char *text)
{
	return MATCHES_ANY(text, "Sampling at * of *", "Sampling at every *", "Tracing *",
	                   "Attaching to *");
}

bool is_bcc(const struct input *input)
{
	bool has_banner = false;

	for (size_t i = 0; i < input->head.count; i++) {
		const char *line = input->head.items[i];
		const char *before = i ? skip_blanks(input->head.items[i - 1]) : "";
		has_banner |= is_banner(line);
		if (line_matches(line, LEAK_REPORT) ||
		    (is_count(skip_blanks(line)) &&
		     (names_thread(before) || (has_banner && isblank((unsigned char)*line)))))
			return true;
	}
	return false;
}

static void set_type(struct bcc_reader *reader, enum profile_type type, double scale)
{
	struct profile_info *info = &reader->profile->info;

	/* Keep the first type: the earlier rows were already weighted by it. */
	if (reader->profile->rows.count > 0 && type != info->type)
		return;
	info->type = type;
	info->unit = profile_types[type].unit;
	reader->scale = scale;
	if (type == PROFILE_CPU && (!info->period || scale < info->period))
		info->period = scale;
}

static void parse_banner(struct bcc_reader *reader, const char *text)
{
	if (line_matches(text, "Sampling at [1-9]* Hertz *")) {
		long long hertz = strtoll(text + strlen("Sampling at "), NULL, 10);
		int64_t period = SECOND / MIN(hertz, SECOND);
		set_type(reader, PROFILE_CPU, period);
	} else if (line_matches(text, "Tracing * time (us)*")) {
		set_type(reader, PROFILE_OFFCPU, MICROSECOND);
	}
}

static void reset_stack(struct bcc_reader *reader)
{
	reader->first_line = reader->frames.count = reader->waker_frames = 0;
	reader->labels = (struct labels){0};
	reader->leak = (struct row){0};
}

static void add_stack(struct bcc_reader *reader, struct row row)
{
	struct profile *profile = reader->profile;
	uint32_t *frames = reader->frames.items;
	size_t count = reader->frames.count, wakers = reader->waker_frames;

	if (count > 0) {
		reverse_ids(frames, wakers);
		tracer_mark_kernel(profile, frames, wakers);
		reverse_ids(frames, wakers);
		tracer_mark_kernel(profile, frames + wakers, count - wakers);
		reverse_ids(frames, count);
	}
	row.stack = foreign_add_stack(profile, &reader->frames);
	row.labels = profile_add_labels(profile, &reader->labels);
	if (row.weight > 0)
		profile_add_row(profile, row);
	reset_stack(reader);
}

/* Only memleak's stacks end without a number. */
static void close_stack(struct bcc_reader *reader)
{
	if (reader->leak.count > 0)
		add_stack(reader, reader->leak);
	else if (reader->first_line)
		input_reject_line(reader->input, reader->first_line, "the stack has no count");
	reset_stack(reader);
}

static void push_name(struct bcc_reader *reader, const char *name, size_t length)
{
	struct frame frame = {.name = profile_add_text(reader->profile, name, length)};

	VECTOR_PUSH(reader->frames, foreign_add_frame(reader->profile, frame));
}

/* "-  app (812)", "app [812]" or "target:  app 812". A thread that comes first is the leaf. */
static void parse_thread(struct bcc_reader *reader, const char *text)
{
	bool is_leaf =
		reader->frames.count == 0 && (*text == 'w' || *text == 't') && names_thread(text);
	bool has_bare_id = names_thread(text) && *text != '-';
	const char *name = names_thread(text) ? skip_blanks(text + strcspn(text, BLANKS)) : text;
	const char *id = strrchr(name, ' ');

	if (has_bare_id && id && !is_count(id + 1))
		id = NULL;

	size_t length = id ? (size_t)(id - name) : *name == '(' ? 0 : strlen(name);
	if (is_leaf) {
		push_name(reader, name, length);
		return;
	}
	/* The id is the thread's or its process's, depending on the tool. */
	uint32_t *labels = reader->labels.value;
	labels[LABEL_PID] = labels[LABEL_TID] = id ? strtoul(id + strspn(id, " (["), NULL, 10) : 0;
	foreign_name_thread(reader->profile, &reader->labels, name, length);
}

/* stackcount's line for a process, "app [812]". A frame's "[module]" is never a number. */
static bool names_process(const char *text)
{
	const char *open = strrchr(text, '[');

	return open && open > text && open[-1] == ' ' && isdigit((unsigned char)open[1]) &&
	       text_equal(open + 1 + strspn(open + 1, DIGITS), "]");
}

/* Delimiters become the "-" and "--" frames of the same tool's folded output. */
static void parse_stack_line(struct bcc_reader *reader, const char *text)
{
	reader->first_line = reader->first_line ?: reader->input->line_number;
	if (is_count(text)) {
		double count = strtod(text, NULL);
		add_stack(reader, (struct row){.count = count, .weight = count * reader->scale});
	} else if (names_thread(text) || names_process(text)) {
		parse_thread(reader, text);
	} else if (line_matches(text, "--[ \t]*--")) {
		push_name(reader, "--", 2);
		reader->waker_frames = reader->frames.count;
	} else if (text_equal(text, "--")) {
		push_name(reader, "-", 1);
	} else if (!text_starts_with(text, "addr = ")) {
		VECTOR_PUSH(reader->frames, tracer_add_frame(reader->profile, text));
	}
}

/* Each of memleak's reports shows all that is held, so the last replaces the others. */
static void start_leak_report(struct bcc_reader *reader)
{
	reset_stack(reader);
	reader->profile->rows.count = 0;
	set_type(reader, PROFILE_INUSE, 1);
	profile_add_note(reader->profile,
	                 "this is memleak's last report, which lists only its largest stacks");
}

static void start_leak(struct bcc_reader *reader, const char *text)
{
	close_stack(reader);
	set_type(reader, PROFILE_INUSE, 1);
	reader->leak.weight = strtoull(text, NULL, 10);
	reader->leak.count = MAX(strtoull(strstr(text, " in ") + strlen(" in "), NULL, 10), 1);
}

static void parse_line(void *context, struct slice whole)
{
	struct bcc_reader *reader = context;
	/* A terminal echoes the key that ends the tool. */
	const char *line = whole.text + (text_starts_with(whole.text, "^C") ? 2 : 0);
	const char *text = skip_blanks(line);

	if (!*text || (*line == '#' && !line_matches(line, "#[0-9]* 0x*")))
		return;
	if (line_matches(text, LEAK_REPORT)) {
		start_leak_report(reader);
	} else if (line_matches(text, LEAK)) {
		start_leak(reader, text);
	} else if (text > line) {
		if (reader->first_line || !text_starts_with(text, "addr = "))
			parse_stack_line(reader, text);
	} else {
		close_stack(reader);
		parse_banner(reader, text);
		if (text_starts_with(text, "WARNING: "))
			profile_add_note(reader->profile, text + strlen("WARNING: "));
		else if (!is_banner(text) &&
		         !MATCHES_ANY(text, "Detaching...", "[0-9][0-9]:[0-9][0-9]:[0-9][0-9]"))
			input_reject(reader->input,
			             "it is not indented, as the lines of a stack are");
	}
}

int read_bcc(struct input *input, struct profile *profile, struct error *error)
{
	struct bcc_reader reader = {input, profile, 1};
	int status = input_parse_lines(input, profile, parse_line, &reader, error);

	close_stack(&reader);
	free(reader.frames.items);
	return status;
}
