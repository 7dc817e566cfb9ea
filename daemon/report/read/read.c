#include <ctype.h>

#include "base/text.h"
#include "base/units.h"
#include "profile/encoding.h"
#include "report/read/input.h"

#define KNOWN_FORMATS "give folded text, an ember or pprof file, or the output of perf script"
#define IS_JSON "is JSON, which is only written: " KNOWN_FORMATS
#define IS_BPFTRACE "is bpftrace's output: fold it with stackcollapse-bpftrace.pl"
/* Any pprof file soon starts a message with field 1, whose tag is this byte. */
#define PPROF_TAG '\x08'
#define BYTES_TO_SNIFF 32
#define LINES_TO_SNIFF 50

const struct option_group read_options_group = {
	"Input",
	(const struct option_spec[]){
		{"sample-index", .argument = "NAME",
                 .help = "which value of a pprof file, by name or from 0; or which event of perf",
                 .type = &option_text, .offset = offsetof(struct read_options, sample_index)},
		{0},
	},
};

/* Files that are brought by mistake, and what to do about each. */
static const struct {
	const char *start, *complaint;
} near_misses[] = {
	{"PERFILE2", "is perf's binary data: run perf script -i FILE | emberctl render -"},
	{"\xff\xfe", "is UTF-16 text: save it as UTF-8"},
	{"\xfe\xff", "is UTF-16 text: save it as UTF-8"},
	{"{\"", IS_JSON},
	{"{\n", IS_JSON},
	{"{\r", IS_JSON},
	{"Attaching ", IS_BPFTRACE},
	{"@[", IS_BPFTRACE},
	{"<?xml", "is a picture or other XML: " KNOWN_FORMATS},
	{"<!DOCTYPE", "is a web page: " KNOWN_FORMATS},
};

static bool is_binary(const struct buffer *bytes)
{
	size_t size = MIN(bytes->size, BYTES_TO_SNIFF);

	return memchr(bytes->data, PPROF_TAG, size) || memchr(bytes->data, '\0', size);
}

/* Its names are a program's own choice, and may look like anything else. */
static bool starts_with_folded_stack(const char *text)
{
	size_t length = strcspn(text, "\r\n");
	const char *space = memrchr(text, ' ', length);

	return space && isdigit((unsigned char)space[1]) &&
	       space + 1 + strspn(space + 1, "0123456789.") == text + length &&
	       memchr(text, ';', length);
}

static bool starts_with_perf_sample(const char *text)
{
	AUTO_FREE char *line = format_text("%.*s", (int)strcspn(text, "\r\n"), text);

	return is_perf_script_header(line) && !starts_with_folded_stack(line);
}

static bool is_perf_script(const char *text)
{
	for (int seen = 0; seen < LINES_TO_SNIFF && *text;) {
		size_t length = strcspn(text, "\r\n");
		if (*text != '#') {
			if (starts_with_perf_sample(text))
				return true;
			seen++;
		}
		text += length + strspn(text + length, "\r\n");
	}
	return false;
}

static int read_text(struct input *input, struct profile *profile, struct error *error)
{
	bool is_perf = is_perf_script(buffer_text(&input->bytes));

	TRY((is_perf ? read_perf_script : read_folded)(input, profile, error));
	if (input->bad_lines == 0)
		return 0;
	if (profile->rows.count == 0)
		return fail(error, -EBADMSG, "no line of %s could be read: " KNOWN_FORMATS,
		            input->name);

	AUTO_FREE char *note = format_text(
		"%s line%s of %s could not be read", format_count(input->bad_lines).text,
		input->bad_lines == 1 ? "" : "s", text_basename(input->name));
	profile_add_note(profile, note);
	return 0;
}

static int read_ember(struct input *input, struct profile **ret, struct error *error)
{
	TRY(input_read_all(input, error));
	int status = profile_decode(input->bytes.data, input->bytes.size, ret, error);
	return status < 0 ? fail(error, status, "%s: %s", input->name, error->message) : 0;
}

int profile_read(const char *path, const struct read_options *options, struct profile **ret,
                 struct error *error)
{
	AUTO_INPUT struct input input = {.options = options};

	TRY(input_open(&input, path, error));
	if (profile_is_encoded(input.bytes.data, input.bytes.size))
		return read_ember(&input, ret, error);

	const char *text = buffer_text(&input.bytes);
	for (size_t i = 0; i < ARRAY_LENGTH(near_misses); i++)
		if (text_starts_with(text, near_misses[i].start) &&
		    !starts_with_folded_stack(text) && !starts_with_perf_sample(text))
			return fail(error, -EBADMSG, "%s %s", input.name, near_misses[i].complaint);

	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_OTHER);
	profile->info.foreign = true;
	TRY((is_binary(&input.bytes) ? read_pprof : read_text)(&input, profile, error));
	*ret = TAKE(profile);
	return 0;
}
