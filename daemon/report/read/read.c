#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/encoding.h"
#include "report/read/readers.h"

const struct option_group read_options_group = {
	"Input",
	(const struct option_spec[]){
		{"sample-index", .argument = "NAME",
                 .help = "which pprof value, perf event, bpftrace map or speedscope profile",
                 FIELD(option_text, read_options, sample_index)},
		{0},
	},
};

/* The first reader that recognises the file reads it. The fallback is folded text. */
static const struct {
	bool (*knows)(const struct input *input);
	reader_function *read;
} readers[] = {
	{is_other_binary_format, refuse_other_format},
	{is_pprof, read_pprof},
	{is_bpftrace, read_bpftrace},
	{is_bcc, read_bcc},
	{is_perf_script, read_perf_script},
	{is_folded, read_folded},
	{is_go_text, read_go_text},
	{is_json, read_json},
	{is_other_text_format, refuse_other_format},
};

static reader_function *choose_reader(const struct input *input)
{
	for (size_t i = 0; i < ARRAY_LENGTH(readers); i++)
		if (readers[i].knows(input))
			return readers[i].read;
	return read_folded;
}

static int report_bad_lines(const struct input *input, struct profile *profile, struct error *error)
{
	if (input->bad_lines == 0)
		return 0;
	TRY(input_check_lines(input,
	                      profile->rows.count ? input->filled_lines - input->bad_lines : 0,
	                      input->bad_lines, error));
	for (size_t i = 0; i < input->first_bad_lines.count; i++)
		log_warning("%s:%zu: left out: %s", input->name,
		            input->first_bad_lines.items[i].number,
		            input->first_bad_lines.items[i].reason);

	profile_format_note(profile, "%s line%s of %s could not be read",
	                    format_count(input->bad_lines).text, input->bad_lines == 1 ? "" : "s",
	                    text_basename(input->name));
	return 0;
}

static int read_ember(struct input *input, struct profile **ret, struct error *error)
{
	TRY(input_read_all(input, MAX_BINARY_SIZE, error));
	int status = profile_decode(input->bytes.data, input->bytes.size, ret, error);
	return status < 0 ? fail(error, status, "%s: %s", input->name, error->message) : 0;
}

static int read_any(struct input *input, struct profile **ret, struct error *error)
{
	if (profile_is_encoded(input->bytes.data, input->bytes.size))
		return read_ember(input, ret, error);

	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_OTHER);
	profile->info.foreign = true;
	TRY(choose_reader(input)(input, profile, error));
	TRY(report_bad_lines(input, profile, error));
	*ret = TAKE(profile);
	return 0;
}

int profile_read(const char *path, const struct read_options *options, struct profile **ret,
                 struct error *error)
{
	AUTO_INPUT struct input input = {.options = options};

	TRY(input_open(&input, path, error));
	return read_any(&input, ret, error);
}

int profile_read_fd(int fd, const char *name, const struct read_options *options,
                    struct profile **ret, struct error *error)
{
	AUTO_INPUT struct input input = {.options = options};

	TRY(input_adopt(&input, fcntl(fd, F_DUPFD_CLOEXEC, 0), name, error));
	return read_any(&input, ret, error);
}
