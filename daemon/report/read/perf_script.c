/* The text that `perf script` prints: a header for each sample, then its frames from the leaf. */
#include <ctype.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "report/comments.h"
#include "report/order.h"
#include "report/read/foreign.h"
#include "report/read/perf_event.h"
#include "report/read/readers.h"

#define LINES_TO_SNIFF 50
#define MIN_ADDRESS_DIGITS 6
#define MAX_CACHED_FRAMES_SIZE (64 * MIB)

struct layout {
	enum perf_anchor anchor;
	bool is_one_line; /* Recorded without stacks. */
	bool lacks_headers;
};

struct perf_reader {
	struct input *input;
	struct profile *profile;
	struct layout layout;
	bool lacks_ids, saw_lone_id;
	struct intern event_texts;
	VECTOR(bool) is_event_wanted;
	char *event; /* The one that is read. */
	char *other_event;
	size_t other_samples;
	struct intern frame_texts;
	VECTOR(uint32_t) frames_of_texts;
	enum {
		BETWEEN_SAMPLES,
		IN_SAMPLE,
		IN_UNWANTED_SAMPLE
	} state;
	bool follows_gap; /* The line before was blank, or ended a stack in another way. */
	struct row row;
	struct frame_list stack; /* The leaf first. */
	uint32_t header_frame; /* All there is of a sample that was recorded without a stack. */
};

/* perf's own comments are "#" and "# text", whereas a thread may be named "#1 job". */
static bool is_comment(const char *line, enum perf_anchor anchor)
{
	struct perf_header header;

	line = skip_blanks(line);
	if (*line != '#')
		return false;
	if (!line[1] || (line[1] == ' ' && (anchor == ANCHOR_NONE || strstr(line, " : "))))
		return true;
	return !perf_parse_header(line, anchor, false, &header) || (line[1] == ' ' && !header.ids);
}

static bool has_stack_count(const char *line)
{
	const char *space = strrchr(line, ' ');

	return space && consists_of(space + 1, DIGITS ".") && strchr(line, ';');
}

/* Any table has numbers, so require a module, or a long address in perf's column before a name. */
static bool has_sure_frame(const char *line, const struct perf_header *header)
{
	struct perf_frame frame;

	if (!header->frame.length || !perf_parse_frame(header->frame, &frame))
		return false;

	size_t digits = strspn(header->frame.text, HEX_DIGITS);
	return (frame.module.length > 0 && strchr("/[", *frame.module.text)) ||
	       ((*line == ' ' || header->ids) && digits >= MIN_ADDRESS_DIGITS &&
	        frame.symbol.length > 0 &&
	        header->frame.text + digits == header->rest + strlen("  ffffffff81000000"));
}

static bool starts_sample(const char *line, const char *next, struct layout *ret)
{
	bool has_stack = perf_is_surely_frame(next);
	struct perf_header header;

	for (enum perf_anchor anchor = ANCHOR_TIME; anchor <= ANCHOR_NONE; anchor++) {
		if (is_comment(line, anchor) || !perf_parse_header(line, anchor, false, &header))
			continue;
		*ret = (struct layout){anchor, header.frame.length > 0 && !has_stack};
		if (has_stack || has_sure_frame(line, &header) ||
		    (anchor == ANCHOR_TIME && (header.ids || header.event.length > 0)) ||
		    (anchor == ANCHOR_EVENT && header.ids && !*header.rest))
			return true;
	}
	return false;
}

static bool find_layout(const struct input *input, struct layout *ret)
{
	size_t seen = 0, frames = 0;

	for (size_t i = 0; i < input->head.count && seen < LINES_TO_SNIFF; i++) {
		const char *line = input->head.items[i];
		const char *next = i + 1 < input->head.count ? input->head.items[i + 1] : "";
		if (*line == '\t' && perf_is_surely_frame(line)) {
			frames++;
			continue;
		}
		if (!has_stack_count(line) && starts_sample(line, next, ret))
			return true;
		frames += perf_is_surely_frame(line);
		seen += *line != '#';
	}
	*ret = (struct layout){.lacks_headers = frames > 0};
	return ret->lacks_headers;
}

bool is_perf_script(const struct input *input)
{
	struct layout layout;

	return find_layout(input, &layout);
}

static uint32_t add_frame(struct profile *profile, struct perf_frame parts)
{
	struct frame frame = {.address = parts.address >> 63 ? 0 : parts.address};
	struct slice symbol = parts.symbol, module = parts.module;

	if (slice_is(module, "inlined"))
		frame.kind = FRAME_INLINED;
	else if (parts.address >> 63 && !slice_is(module, "[unknown]"))
		frame.kind = FRAME_KERNEL;
	if (frame.kind == FRAME_INLINED || slice_is(module, "[unknown]") ||
	    slice_is(module, "unknown"))
		module.length = 0;

	AUTO_FREE char *path = format_text("%.*s", (int)module.length, module.text);
	const char *library = text_basename(path);
	frame.module = profile_add_module(profile, path, NULL);
	/*
	 * Keep the offset of Ember's "libfoo.so+0x1a40". Not for a BPF program, whose name is also
	 * that of its module.
	 */
	if (slice_is(symbol, library) && frame.kind != FRAME_KERNEL)
		symbol.length += parts.offset.length;
	if (*library && (symbol.length == 0 || slice_is(symbol, "[unknown]"))) {
		AUTO_FREE char *name = format_text(*library == '[' ? "%s" : "[%s]", library);
		frame.name = profile_add_string(profile, name);
		frame.gap = GAP_UNNAMED_UNSTATED;
	} else {
		frame.name = foreign_add_name(profile, symbol.text, symbol.length);
	}
	return foreign_add_frame(profile, frame);
}

static uint32_t find_cached_frame(const struct perf_reader *reader, struct slice text)
{
	uint32_t index = intern_find(&reader->frame_texts, text.text, text.length);

	return index == INTERN_ABSENT ? 0 : reader->frames_of_texts.items[index];
}

/* Returns 0 if the text is no frame. */
static uint32_t find_frame(struct perf_reader *reader, struct slice text)
{
	uint32_t frame = find_cached_frame(reader, text);
	struct perf_frame parts;

	if (frame || !perf_parse_frame(text, &parts))
		return frame;
	frame = add_frame(reader->profile, parts);
	if (intern_memory(&reader->frame_texts) < MAX_CACHED_FRAMES_SIZE) {
		intern_append(&reader->frame_texts, text.text, text.length);
		VECTOR_PUSH(reader->frames_of_texts, frame);
	}
	return frame;
}

/* With -F +srcline, each frame is followed by "file.c:12" or "module[address]". */
static bool parse_source_line(struct perf_reader *reader, const char *text)
{
	uint32_t *id = reader->stack.count ? &reader->stack.items[reader->stack.count - 1]
	                                   : &reader->header_frame;
	const char *colon = strchr(text, ':');

	while (colon && !isdigit((unsigned char)colon[1]))
		colon = strchr(colon + 1, ':');
	if (!*id || !colon)
		return *id && line_matches(text, "*\\[*]*");

	struct frame frame = *profile_frame(reader->profile, *id);
	frame.line = strtoul(colon + 1, NULL, 10);
	frame.file = frame.line ? profile_add_text(reader->profile, text, colon - text) : 0;
	if (text_ends_with(colon, " (inlined)"))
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

static bool choose_event(struct perf_reader *reader, const struct perf_header *header)
{
	__attribute__((cleanup(perf_event_name_deinit))) struct perf_event_name name =
		perf_event_name(header->event);
	const char *asked = reader->input->options->sample_index;
	bool is_wanted =
		asked ? slice_is(header->event, asked) || text_equal(name.printed, asked) ||
				text_equal(name.exact, asked) || text_equal(name.plain, asked)
		      : !reader->event || text_equal(name.exact, reader->event);

	if (!is_wanted && !reader->other_event)
		reader->other_event = TAKE(name.exact);
	if (is_wanted && !reader->event) {
		perf_event_set_type(&reader->profile->info, name.plain, header->period > 0);
		reader->event = TAKE(name.exact);
	}
	return is_wanted;
}

static bool is_wanted_event(struct perf_reader *reader, const struct perf_header *header)
{
	uint32_t index = intern_add(&reader->event_texts, header->event.text, header->event.length);

	if (index == reader->is_event_wanted.count)
		VECTOR_PUSH(reader->is_event_wanted, choose_event(reader, header));
	reader->other_samples += !reader->is_event_wanted.items[index];
	return reader->is_event_wanted.items[index];
}

static void start_sample(struct perf_reader *reader, const struct perf_header *header)
{
	struct profile *profile = reader->profile;
	struct labels labels = header->labels;

	end_sample(reader);
	reader->lacks_ids |= header->ids == 0;
	reader->layout.is_one_line = header->frame.length > 0;
	if (!is_wanted_event(reader, header)) {
		reader->state = IN_UNWANTED_SAMPLE;
		return;
	}
	if (!slice_is(header->comm, "[unknown]"))
		foreign_name_thread(profile, &labels, header->comm.text, header->comm.length);
	reader->state = IN_SAMPLE;
	reader->saw_lone_id |= header->ids == 1;
	reader->row = (struct row){header->time, 0, profile_add_labels(profile, &labels), 1,
	                           header->period > 0 ? header->period : 1};
	reader->header_frame = header->frame.length ? find_frame(reader, header->frame) : 0;
	if (profile->info.type == PROFILE_CPU && header->period > 0 &&
	    (!profile->info.period || header->period < profile->info.period))
		profile->info.period = header->period;
}

/* Without a time, the header "dd 812" and the frame "4010 Stub: Call" each look like the other. */
static bool parse_header(const struct perf_reader *reader, const char *line,
                         struct perf_header *header)
{
	enum perf_anchor anchor = reader->layout.anchor;
	bool may_start = reader->follows_gap || reader->layout.is_one_line ||
	                 reader->state == BETWEEN_SAMPLES;

	if (perf_parse_header(line, ANCHOR_TIME, reader->lacks_ids, header))
		return true;
	if (*line == '\t' ||
	    !perf_parse_header(line, MAX(anchor, ANCHOR_EVENT), reader->lacks_ids, header))
		return false;
	if (anchor == ANCHOR_TIME)
		return header->ids && !*header->rest;
	if (header->frame.length > 0)
		return true;
	if (anchor == ANCHOR_EVENT)
		return may_start || !perf_is_surely_frame(line);
	if (*line == ' ')
		return may_start && header->comm.length == 0;
	return !perf_is_surely_frame(line) && !perf_is_trailer(line) && !reader->layout.is_one_line;
}

/* Returns whether the line belongs to the open sample. */
static bool continue_sample(struct perf_reader *reader, struct slice line)
{
	bool is_indented = isblank((unsigned char)*line.text);
	struct perf_frame parts;

	if (reader->state == IN_UNWANTED_SAMPLE)
		return is_indented || perf_parse_frame(line, &parts);
	if (reader->state != IN_SAMPLE)
		return false;
	/* Text that was pasted somewhere may have lost its indents. */
	if (!is_indented && reader->follows_gap && !perf_is_surely_frame(line.text))
		return false;

	uint32_t frame = find_frame(reader, line);
	if (frame)
		VECTOR_PUSH(reader->stack, frame);
	return frame || parse_source_line(reader, skip_blanks(line.text));
}

/* Returns the next `follows_gap`. That is only a hint: a sample lasts until the next header. */
static bool parse_line(struct perf_reader *reader, struct slice line)
{
	struct perf_header header;

	if (line.length == 0)
		return true;
	if (*line.text == '\t' && reader->state == IN_SAMPLE) {
		uint32_t frame = find_cached_frame(reader, line);
		if (frame) {
			VECTOR_PUSH(reader->stack, frame);
			return false;
		}
	}
	if (text_starts_with(line.text, "# ") && comment_read(reader->profile, line.text + 2))
		return reader->follows_gap;
	if (is_comment(line.text, reader->layout.anchor)) {
		/* In case this is really a header, keep its frames out of the previous sample. */
		if (reader->follows_gap && reader->stack.count > 0)
			end_sample(reader);
		return reader->follows_gap;
	}
	if (*line.text != '\t' && strstr(line.text, "PERF_RECORD_")) {
		end_sample(reader);
		reader->state = IN_UNWANTED_SAMPLE;
		return true;
	}
	if (parse_header(reader, line.text, &header)) {
		start_sample(reader, &header);
		return false;
	}
	if (reader->state != BETWEEN_SAMPLES && perf_is_trailer(line.text))
		return true;
	if (continue_sample(reader, line))
		return false;
	/* Any frames that follow belong to this line, not to the sample before it. */
	if (*line.text != '\t' && (*line.text != ' ' || reader->follows_gap))
		end_sample(reader);
	input_reject(reader->input, "it is neither the header of a sample nor a frame of one");
	return false;
}

static void take_line(void *context, struct slice line)
{
	struct perf_reader *reader = context;

	reader->follows_gap = parse_line(reader, line);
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

static int report_other_events(const struct perf_reader *reader, struct error *error)
{
	const struct input *input = reader->input;

	if (reader->other_samples == 0)
		return 0;
	if (!reader->event && !*reader->other_event)
		return fail(error, -EINVAL,
		            "%s does not name its events: print it with perf script -F +event",
		            input->name);
	if (!reader->event)
		return fail(error, -EINVAL, "%s has no event '%s': try --sample-index %s",
		            input->name, input->options->sample_index, reader->other_event);
	if (!input->options->sample_index)
		log_warning("%s: only the event %s is read, and %s samples of others, such as %s, "
		            "are left out: choose with --sample-index",
		            input->name, reader->event, format_count(reader->other_samples).text,
		            reader->other_event);
	return 0;
}

static void reader_deinit(struct perf_reader *reader)
{
	intern_deinit(&reader->event_texts);
	intern_deinit(&reader->frame_texts);
	free(reader->is_event_wanted.items);
	free(reader->frames_of_texts.items);
	free(reader->event);
	free(reader->other_event);
	free(reader->stack.items);
}

int read_perf_script(struct input *input, struct profile *profile, struct error *error)
{
	__attribute__((cleanup(reader_deinit))) struct perf_reader reader = {input, profile};

	find_layout(input, &reader.layout);
	if (reader.layout.lacks_headers)
		return input_fail(input, error,
		                  "has perf's frames, but no header that tells the samples apart: "
		                  "print it with perf script, without -F");
	TRY(input_parse_lines(input, profile, take_line, &reader, error));
	end_sample(&reader);
	cover_samples(profile);
	if (reader.saw_lone_id && input->options->needs_pids)
		log_warning("%s has one id for each sample, so each thread counts as a process: "
		            "print it with perf script -F +pid",
		            input->name);
	return report_other_events(&reader, error);
}
