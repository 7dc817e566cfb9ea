/* The text that `perf script` prints: a header for each sample, then its frames from the leaf. */
#include <ctype.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "report/order.h"
#include "report/read/foreign.h"
#include "report/read/input.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

struct piece {
	const char *text;
	size_t length;
};

/* COMM PID[/TID] [[CPU]] [MODE] [DATE TIME] [SECONDS.FRACTION:] [PERIOD] [EVENT:] REST */
struct header {
	struct piece comm, event;
	struct labels labels;
	bool has_both_ids; /* A lone id is the thread's, unless -F asked for the pid alone. */
	int64_t time;
	double period;
	const char *rest;
};

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

/* Reads digits that are followed by one of `ends` or the end of the text, and passes that too. */
static bool take_number(const char **text, const char *ends, uint64_t *ret)
{
	size_t digits = strspn(*text, DIGITS);

	if (digits == 0 || digits > 18 || !strchr(ends, (*text)[digits]))
		return false;
	*ret = strtoull(*text, NULL, 10);
	*text += digits + ((*text)[digits] != '\0');
	return true;
}

/* perf prints -1 for a task that had exited. */
static bool take_id(const char **text, const char *ends, uint32_t *ret)
{
	bool is_unknown = **text == '-';
	uint64_t id;

	*text += is_unknown;
	if (!take_number(text, ends, &id))
		return false;
	*ret = is_unknown ? 0 : id;
	return true;
}

static bool take_time(const char **text, int64_t *ret)
{
	const char *at = *text;
	uint64_t seconds, fraction;

	if (!take_number(&at, ".", &seconds) || seconds >= INT64_MAX / SECOND / 2)
		return false;
	size_t digits = strspn(at, DIGITS);
	if (digits > 9 || !take_number(&at, ":", &fraction) || at[-1] != ':')
		return false;
	for (; digits < 9; digits++)
		fraction *= 10;
	*ret = MAX(seconds * SECOND + fraction, 1);
	*text = skip_blanks(at);
	return true;
}

/* What -F +misc and +tod put before the time, as in "K" and "2026-12-25 14:05:00.123456". */
static const char *skip_mode_and_date(const char *at)
{
	size_t letters = strspn(at, "KUHGgMESp");

	if (letters > 0 && at[letters] == ' ')
		at = skip_blanks(at + letters);
	if (strspn(at, DIGITS) == 4 && at[4] == '-') {
		at = skip_blanks(at + strspn(at, DIGITS "-"));
		at = skip_blanks(at + strspn(at, DIGITS ":."));
	}
	return at;
}

static bool parse_after_comm(const char *at, struct header *header)
{
	uint32_t *labels = header->labels.value;
	uint64_t number;

	if (!take_id(&at, "/" BLANKS, &labels[LABEL_PID]))
		return false;
	labels[LABEL_TID] = labels[LABEL_PID];
	header->has_both_ids = at[-1] == '/';
	if (header->has_both_ids && !take_id(&at, BLANKS, &labels[LABEL_TID]))
		return false;
	at = skip_blanks(at);
	if (*at == '[') {
		bool is_unknown = *++at == '-';
		if (!take_id(&at, "]", &labels[LABEL_CPU]))
			return false;
		labels[LABEL_CPU] += !is_unknown;
		at = skip_blanks(at);
	}
	const char *time = skip_mode_and_date(at);
	if (take_time(&time, &header->time))
		at = time;
	if (take_number(&at, BLANKS, &number))
		header->period = number;
	at = skip_blanks(at);
	size_t length = strcspn(at, BLANKS);
	if (length > 1 && isalpha((unsigned char)*at) && at[length - 1] == ':') {
		header->event = (struct piece){at, length - 1};
		at += length;
	}
	header->rest = skip_blanks(at);
	return header->time || header->event.length;
}

/* A name may hold spaces and numbers, so each word in turn is tried as the pid. */
static bool parse_header(const char *line, struct header *header)
{
	const char *comm = skip_blanks(line);
	const char *comm_end = comm;

	for (const char *at = comm; *at; at = skip_blanks(comm_end)) {
		*header = (struct header){{comm, comm_end - comm}, {""}};
		if (parse_after_comm(at, header))
			return true;
		comm_end = at + strcspn(at, BLANKS);
	}
	return false;
}

bool is_perf_script_header(const char *line)
{
	struct header header;

	return parse_header(line, &header) && (header.time || !*header.rest);
}

struct perf_reader {
	struct input *input;
	struct profile *profile;
	char *event; /* The one that is read. */
	size_t other_events;
	char *other_event;
	bool saw_lone_id;
	enum {
		BETWEEN_SAMPLES,
		IN_SAMPLE,
		IN_UNWANTED_SAMPLE
	} state;
	struct row row;
	struct frame_list stack; /* The leaf first. */
	uint32_t header_frame; /* All there is of a sample that was recorded without a stack. */
};

/* Takes " (module)" off the end. The module may hold brackets itself: "(/bin/a (deleted))". */
static struct piece take_module(struct piece *symbol)
{
	const char *text = symbol->text;
	size_t end = symbol->length;
	int depth = 0;

	for (size_t at = end; at-- > 0 && text[end - 1] == ')';) {
		depth += (text[at] == ')') - (text[at] == '(');
		if (depth > 0)
			continue;
		if (at > 0 && text[at - 1] != ' ')
			break;
		symbol->length = at - (at > 0);
		return (struct piece){text + at + 1, end - at - 2};
	}
	return (struct piece){""};
}

static bool piece_is(struct piece piece, const char *text)
{
	return piece.length == strlen(text) && memcmp(piece.text, text, piece.length) == 0;
}

static void drop_offset(struct piece *symbol)
{
	const char *plus = memrchr(symbol->text, '+', symbol->length);

	if (plus && text_starts_with(plus, "+0x") &&
	    plus + 3 + strspn(plus + 3, HEX_DIGITS) == symbol->text + symbol->length)
		symbol->length = plus - symbol->text;
}

/* ADDRESS [SYMBOL[+OFFSET]] [(MODULE)]. Returns 0 if the text is not that. */
static uint32_t parse_frame(struct profile *profile, const char *text)
{
	size_t digits = strspn(text, HEX_DIGITS);

	if (digits == 0 || digits > 16 || !strchr(BLANKS, text[digits]))
		return 0;

	struct frame frame = {.address = strtoull(text, NULL, 16)};
	struct piece symbol = {skip_blanks(text + digits), strlen(skip_blanks(text + digits))};
	struct piece module = take_module(&symbol);
	struct piece whole_symbol = symbol;
	if (piece_is(module, "inlined"))
		frame.kind = FRAME_INLINED;
	else if (frame.address >> 63 && !piece_is(module, "[unknown]"))
		frame.kind = FRAME_KERNEL;
	if (frame.kind == FRAME_INLINED || piece_is(module, "[unknown]") ||
	    piece_is(module, "unknown"))
		module.length = 0;
	if (frame.address >> 63)
		frame.address = 0;

	AUTO_FREE char *path = format_text("%.*s", (int)module.length, module.text);
	const char *library = text_basename(path);
	frame.module = profile_add_module(profile, path, NULL);
	drop_offset(&symbol);
	/* Ember names a frame without a symbol by its library and offset. A BPF program is its own.
	 */
	if (piece_is(symbol, library) && frame.kind != FRAME_KERNEL)
		symbol = whole_symbol;
	if (*library && (symbol.length == 0 || piece_is(symbol, "[unknown]"))) {
		AUTO_FREE char *name = format_text(*library == '[' ? "%s" : "[%s]", library);
		frame.name = profile_add_string(profile, name);
		frame.flaw = FLAW_UNNAMED_UNSTATED;
	} else {
		frame.name = profile_add_text(profile, symbol.text, symbol.length);
	}
	return foreign_add_frame(profile, frame);
}

/* With -F +srcline, each frame is followed by "file.c:12" or "module[address]". */
static bool parse_source_line(struct perf_reader *reader, const char *text)
{
	const char *colon = strrchr(text, ':');
	const char *number = colon ? colon + 1 : "";
	uint32_t *id = reader->stack.count ? &reader->stack.items[reader->stack.count - 1]
	                                   : &reader->header_frame;
	uint64_t line;

	if (!*id || !take_number(&number, " ", &line))
		return *id && text_ends_with(text, "]");

	struct frame frame = *profile_frame(reader->profile, *id);
	frame.file = line ? profile_add_text(reader->profile, text, colon - text) : 0;
	frame.line = line;
	if (text_equal(number, "(inlined)"))
		frame.kind = FRAME_INLINED;
	*id = profile_add_frame(reader->profile, &frame);
	return true;
}

static void end_sample(struct perf_reader *reader)
{
	if (reader->state == IN_SAMPLE) {
		if (reader->stack.count == 0 && reader->header_frame)
			VECTOR_PUSH(reader->stack, reader->header_frame);
		reverse_ids(reader->stack.items, reader->stack.count);
		reader->row.stack = foreign_add_stack(reader->profile, &reader->stack);
		profile_add_row(reader->profile, reader->row);
	}
	reader->state = BETWEEN_SAMPLES;
	reader->stack.count = 0;
	reader->header_frame = 0;
}

/* Without its modifiers, such as the ":ppp" of "cycles:ppp". */
static char *event_name(struct piece event)
{
	char *name = format_text("%.*s", (int)event.length, event.text);
	char *colon = strrchr(name, ':');

	if (colon && !colon[1 + strspn(colon + 1, "ukhpPGHSDIWe")])
		*colon = '\0';
	return name;
}

static void set_type(struct profile_info *info, const char *event, bool has_period)
{
	if (text_equal(event, "cpu-clock") || text_equal(event, "task-clock"))
		event = has_period ? "cpu" : "other";
	else if (text_equal(event, "page-faults"))
		event = "faults";
	for (int type = 0; type < PROFILE_TYPE_COUNT; type++) {
		if (text_equal(event, profile_types[type].name)) {
			info->type = type;
			info->unit = profile_types[type].unit;
			return;
		}
	}
	text_clean(info->measure, sizeof(info->measure), event, strlen(event));
}

static bool is_wanted_event(struct perf_reader *reader, const struct header *header)
{
	const char *wanted = reader->event ?: reader->input->options->sample_index;
	AUTO_FREE char *name = event_name(header->event);

	if (wanted && !text_equal(name, wanted)) {
		if (reader->other_events++ == 0)
			reader->other_event = TAKE(name);
		return false;
	}
	if (!reader->event) {
		set_type(&reader->profile->info, name, header->period > 0);
		reader->event = TAKE(name);
	}
	return true;
}

static void start_sample(struct perf_reader *reader, struct header *header)
{
	struct profile *profile = reader->profile;
	uint32_t *labels = header->labels.value;

	end_sample(reader);
	if (text_starts_with(header->rest, "PERF_RECORD_") ||
	    text_starts_with(header->event.text, "PERF_RECORD_") ||
	    !is_wanted_event(reader, header)) {
		reader->state = IN_UNWANTED_SAMPLE;
		return;
	}
	/* What perf calls the command is the thread's name, and all that is known of the process.
	 */
	if (!piece_is(header->comm, "[unknown]"))
		labels[LABEL_COMM] = labels[LABEL_THREAD] =
			profile_add_text(profile, header->comm.text, header->comm.length);
	reader->state = IN_SAMPLE;
	reader->saw_lone_id |= !header->has_both_ids;
	reader->row = (struct row){header->time, 0, profile_add_labels(profile, &header->labels), 1,
	                           header->period > 0 ? header->period : 1};
	reader->header_frame = parse_frame(profile, header->rest);
	if (profile->info.type == PROFILE_CPU && header->period > 0 &&
	    (!profile->info.period || header->period < profile->info.period))
		profile->info.period = header->period;
}

static void parse_line(struct perf_reader *reader, const char *line)
{
	const char *text = skip_blanks(line);
	struct header header;

	/* Blank lines are not relied on: a sample lasts until the next header. */
	if (!*text || *line == '#')
		return;
	if (*line != '\t' && parse_header(line, &header)) {
		start_sample(reader, &header);
		return;
	}
	if (reader->state == IN_UNWANTED_SAMPLE && text > line)
		return;
	if (reader->state == IN_SAMPLE && text > line) {
		uint32_t frame = parse_frame(reader->profile, text);
		if (frame)
			VECTOR_PUSH(reader->stack, frame);
		if (frame || parse_source_line(reader, text))
			return;
	} else {
		/* Any frames that follow belong to this line, not to the sample before it. */
		end_sample(reader);
	}
	input_reject(reader->input, "it is neither the header of a sample nor a frame of one");
}

static void cover_samples(struct profile *profile)
{
	struct span span = {INT64_MAX, 0};

	for (size_t i = 0; i < profile->rows.count; i++) {
		span.start = MIN(span.start, profile->rows.items[i].time);
		span.end = MAX(span.end, profile->rows.items[i].time);
	}
	if (span.start > 0 && span.end > 0)
		profile_cover(profile, (struct span){span.start, span.end + profile->info.period});
}

static void reader_deinit(struct perf_reader *reader)
{
	free(reader->event);
	free(reader->other_event);
	free(reader->stack.items);
}

int read_perf_script(struct input *input, struct profile *profile, struct error *error)
{
	__attribute__((cleanup(reader_deinit))) struct perf_reader reader = {input, profile};
	struct line line;
	int status;

	while ((status = input_line(input, &line, error)) > 0) {
		parse_line(&reader, line.text);
		TRY(input_check_size(input, profile, error));
	}
	end_sample(&reader);
	cover_samples(profile);
	if (reader.saw_lone_id && input->options->needs_pids)
		log_warning("%s has one id for each sample, so each thread counts as a process: "
		            "print it with perf script -F +pid",
		            input->name);
	if (status < 0 || reader.other_events == 0)
		return status;
	if (!reader.event)
		return fail(error, -EINVAL, "%s has no event '%s': try --sample-index %s",
		            input->name, input->options->sample_index, reader.other_event);
	if (!input->options->sample_index)
		log_warning("%s: only the event %s is read, and %s samples of others, such as %s, "
		            "are left "
		            "out: choose with --sample-index",
		            input->name, reader.event, format_count(reader.other_events).text,
		            reader.other_event);
	return 0;
}
