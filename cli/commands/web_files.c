#include "commands/web_files.h"

#include "analysis/findings.h"
#include "base/json.h"
#include "http/request.h"
#include "profile/merge.h"
#include "report/comparison.h"

struct web_files {
	const struct saved_options *options;
	struct downloads operands;
	VECTOR(struct profile *) profiles;
};

struct file_request {
	int64_t file, base; /* Counted from 1. `base` is 0 outside a comparison. */
	struct saved_options saved;
	struct output_options output;
};

static const struct option_group file_group = {
	"Which files",
	(const struct option_spec[]){
		{"file", .argument = "N", .help = "the one to show", .initial = "1", .min = 1,
                 .max = INT32_MAX, FIELD(option_integer, file_request, file)},
		{"base", .argument = "N", .help = "the one to compare it with", .min = 1,
                 .max = INT32_MAX, FIELD(option_integer, file_request, base)},
		{0},
	},
};

static const struct option_use request_uses[] = {
	{&file_group},
	{&selector_options, offsetof(struct file_request, saved.selector)},
	{&wait_selector_options, offsetof(struct file_request, saved.waits)},
	{&output_options_group, offsetof(struct file_request, output)},
	{&output_viewer_options_group, offsetof(struct file_request, output)},
	{0},
};

int web_files_create(const struct invocation *call, const struct saved_options *options,
                     struct web_files **ret, struct error *error)
{
	AUTO(web_files_destroy) struct web_files *files = NEW(struct web_files);

	files->options = options;
	TRY(saved_fetch(call, &files->operands, error));
	for (size_t i = 0; i < files->operands.count; i++) {
		AUTO(profile_destroy) struct profile *profile = NULL;
		TRY(saved_read(&files->operands.items[i], options, &(struct output_options){0},
		               &profile, error));
		profile_adopt_comms(profile, profile);
		TRY(saved_add_symbols(options, false, &profile, error));
		VECTOR_PUSH(files->profiles, TAKE(profile));
	}
	*ret = TAKE(files);
	return 0;
}

void web_files_destroy(struct web_files *files)
{
	if (!files)
		return;
	for (size_t i = 0; i < files->profiles.count; i++)
		profile_destroy(files->profiles.items[i]);
	free(files->profiles.items);
	downloads_deinit(&files->operands);
	free(files);
}

/* Gives a copy, with only the samples that are asked for. */
static int load(const struct web_files *files, const struct file_request *request, size_t number,
                struct profile **ret, struct error *error)
{
	if (number > files->profiles.count)
		return fail(error, -ENOENT, "there is no file %zu: choose one of the %zu given",
		            number, files->profiles.count);
	*ret = profile_copy(files->profiles.items[number - 1]);
	TRY(saved_select(files->operands.items[number - 1].name, &request->saved, *ret, error));
	if (output_needs_lines(&request->output))
		TRY(saved_add_symbols(files->options, true, ret, error));
	return 0;
}

static int answer_status(const struct web_files *files, struct file_request *request,
                         struct reply *reply, struct error *error)
{
	json_t *names = json_array();
	json_auto_t *status = json_pack("{s:o}", "saved", names);

	for (size_t i = 0; i < files->operands.count; i++)
		json_array_append_new(names, json_text(files->operands.items[i].name));
	reply_set_json(reply, status);
	return 0;
}

static int answer_profile(const struct web_files *files, struct file_request *request,
                          struct reply *reply, struct error *error)
{
	const struct output_options *output = &request->output;
	AUTO(profile_destroy) struct profile *profile = NULL;
	AUTO(profile_destroy) struct profile *base = NULL;

	TRY(output_settle(&request->output, NULL, "json", error));
	TRY(load(files, request, request->file, &profile, error));
	if (request->base) {
		TRY(output_check_diff(output, error));
		TRY(load(files, request, request->base, &base, error));
	}

	FILE *out = reply_open(reply, output->format->content_type, true);
	return base ? output_write_diff(base, profile, &(struct diff_options){0}, output, out,
	                                error)
	            : output_write(profile, output, out, error);
}

/* The runtimes are not linked into emberctl, so each gap reason gets its generic remedy. */
static struct runtime_advice find_no_runtime(const char *marker, uint32_t bits, enum gap_reason gap)
{
	return (struct runtime_advice){0};
}

static int answer_doctor(const struct web_files *files, struct file_request *request,
                         struct reply *reply, struct error *error)
{
	AUTO(profile_destroy) struct profile *profile = NULL;

	TRY(load(files, request, request->file, &profile, error));
	json_auto_t *report =
		json_pack("{s:o}", "findings",
	                  findings_json(profile, &(struct advisor){.find = find_no_runtime}));
	reply_set_json(reply, report);
	return 0;
}

int web_files_answer(const struct web_files *files, const char *target, struct reply *reply,
                     struct error *error)
{
	static const struct {
		const char *path;
		typeof(answer_status) *answer;
	} routes[] = {{"/v1/status", answer_status},
	              {"/v1/saved/profile", answer_profile},
	              {"/v1/saved/doctor", answer_doctor}};
	AUTO_FREE char *path = copy_text(target);
	char *query = path;

	strsep(&query, "?");
	for (size_t i = 0; i < ARRAY_LENGTH(routes); i++) {
		if (!text_equal(path, routes[i].path))
			continue;
		struct file_request request = {0};
		option_uses_init(request_uses, &request);
		int status = query_read_parameters(query, request_uses, &request, error)
		                     ?: routes[i].answer(files, &request, reply, error);
		option_uses_deinit(request_uses, &request);
		return status;
	}
	return fail(error, -ENOENT, "that needs a daemon: run emberctl web without files");
}
