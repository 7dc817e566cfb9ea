/*
 * What Go serves at /debug/pprof/goroutine?debug=1, and for its other profiles that only count:
 * "COUNT @ ADDRESS...", then "# ADDRESS FUNCTION+OFFSET FILE:LINE" for each frame from the leaf.
 */
#include "base/text.h"
#include "report/order.h"
#include "report/read/foreign.h"
#include "report/read/readers.h"

#define TITLE "[a-z]* profile: total [0-9]*"
#define LINES_TO_SNIFF 5

struct go_reader {
	struct input *input;
	struct profile *profile;
	struct frame_list frames;
	double count; /* Of the open stack; 0 if there is none. */
	double stated, found; /* The totals. */
};

bool is_go_text(const struct input *input)
{
	for (size_t i = 0; i < MIN(input->head.count, LINES_TO_SNIFF); i++)
		if (line_matches(skip_blanks(input->head.items[i]), TITLE))
			return true;
	return false;
}

static void end_stack(struct go_reader *reader)
{
	reverse_ids(reader->frames.items, reader->frames.count);
	if (reader->count > 0)
		profile_add_row(
			reader->profile,
			(struct row){.stack = foreign_add_stack(reader->profile, &reader->frames),
		                     .count = reader->count,
		                     .weight = reader->count});
	reader->found += reader->count;
	reader->count = 0;
	reader->frames.count = 0;
}

static void parse_frame(struct go_reader *reader, const char *address)
{
	struct profile *profile = reader->profile;
	const char *name = skip_blanks(address + strcspn(address, BLANKS));
	const char *offset = strstr(name, "+0x") ?: name + strlen(name);
	const char *file = skip_blanks(offset + strcspn(offset, BLANKS));
	const char *colon = strrchr(file, ':');
	struct frame frame = {.address = strtoull(address, NULL, 16),
	                      .name = profile_add_text(profile, name, offset - name)};

	if (colon) {
		frame.file = profile_add_text(profile, file, colon - file);
		frame.line = strtoul(colon + 1, NULL, 10);
	}
	VECTOR_PUSH(reader->frames, foreign_add_frame(profile, frame));
}

static void parse_line(void *context, struct slice line)
{
	struct go_reader *reader = context;
	const char *text = skip_blanks(line.text);
	struct profile_info *info = &reader->profile->info;

	if (*text == '#') {
		if (text_starts_with(skip_blanks(text + 1), "0x"))
			parse_frame(reader, skip_blanks(text + 1));
	} else if (line_matches(text, TITLE)) {
		end_stack(reader);
		text_clean(info->measure, sizeof(info->measure), text, strcspn(text, " "));
		reader->stated += strtoull(strstr(text, ": total ") + strlen(": total "), NULL, 10);
	} else if (line_matches(text, "[0-9]* @*")) {
		end_stack(reader);
		reader->count = strtoull(text, NULL, 10);
	} else if (*text) {
		end_stack(reader);
		input_reject(reader->input, "it is neither a count with addresses nor a frame");
	}
}

int read_go_text(struct input *input, struct profile *profile, struct error *error)
{
	struct go_reader reader = {input, profile};
	int status = input_parse_lines(input, profile, parse_line, &reader, error);

	end_stack(&reader);
	free(reader.frames.items);
	TRY(status);
	if (reader.found != reader.stated)
		return input_fail(input, error,
		                  "states a total of %.0f, but its stacks add up to %.0f: fetch or "
		                  "copy it again",
		                  reader.stated, reader.found);
	return 0;
}
