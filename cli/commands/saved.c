#include "commands/saved.h"

#include <fcntl.h>

#include "base/text.h"
#include "debuginfo/service.h"
#include "report/labels.h"

int saved_fetch(const struct invocation *call, struct downloads *operands, struct error *error)
{
	for (size_t i = 0; i < call->arguments.operands.count; i++)
		TRY(downloads_add(operands, call->arguments.operands.items[i], error));
	for (size_t i = 0; i < operands->count; i++)
		if (operands->items[i].duration)
			say(call, "fetching %s, which takes %s", operands->items[i].name,
			    format_duration(operands->items[i].duration).text);
	return downloads_fetch(operands, call->client.options, error);
}

int saved_select(const char *path, const struct saved_options *options, struct profile *profile,
                 struct error *error)
{
	const struct selector *selector = &options->selector;
	uint32_t in_use = profile_labels_in_use(profile);
	/* A missing service label is fine if there is a comm, from which it can be derived. */
	uint32_t missing = selector_labels(selector) & ~in_use &
	                   ~(in_use & LABEL_BIT(LABEL_COMM) ? LABEL_BIT(LABEL_SERVICE) : 0);

	if (missing && profile->info.foreign && profile->rows.count > 0) {
		const char *name = label_names[__builtin_ctz(missing)]
		                           ?: missing & LABEL_BIT(LABEL_CUSTOM) ? "label"
		                                                                : "children";
		return fail(error, -ENODATA,
		            "%s does not say which %s a sample belongs to: leave out --%s, or use "
		            "--focus",
		            path, name, name);
	}
	TRY(wait_selector_check(&options->waits, profile->info.type, error));
	missing = wait_selector_labels(&options->waits) & ~in_use;
	if (missing & LABEL_BIT(LABEL_STATE) && profile->rows.count > 0)
		return fail(error, -ENODATA,
		            "%s does not say what state a thread was in: leave out --state, or "
		            "save the profile as ember or pprof",
		            path);
	if (missing && profile->rows.count > 0)
		return fail(error, -ENODATA,
		            "%s does not say how long each wait was: give --min-block and "
		            "--max-block to the capture, or save it as ember",
		            path);
	profile_select_waits(profile, &options->waits);
	profile_select(profile, selector);
	return selector_check(selector, error);
}

int saved_read(const struct download *operand, const struct saved_options *options,
               const struct output_options *output, struct profile **ret, struct error *error)
{
	const char *path = operand->name;
	const struct selector *selector = &options->selector;
	struct read_options reading = options->read;
	AUTO(profile_destroy) struct profile *profile = NULL;

	if (text_equal(path, "-") && isatty(STDIN_FILENO))
		return fail(error, -EINVAL,
		            "stdin is a terminal: pipe a profile in, or name a file");
	reading.first_frame_is_comm = selector->comm.text;
	reading.needs_pids =
		(selector_labels(selector) | root_keys_labels(&output->by)) & LABEL_BIT(LABEL_PID);
	reading.needs_kernel_marks = output->filter.user_only || output->filter.kernel_only;
	TRY(operand->url ? profile_read_fd(operand->body, path, &reading, &profile, error)
	                 : profile_read(path, &reading, &profile, error));
	TRY(saved_select(path, options, profile, error));
	*ret = TAKE(profile);
	return 0;
}

const struct option_group symbols_options_group = {
	"Naming a saved profile",
	(const struct option_spec[]){
		{"symfs", .argument = "DIR",
                 .help = "a copy of the profiled machine's root folder, to take binaries from",
                 FIELD(option_text, saved_options, symfs)},
		{"debug-dir", .argument = "DIR",
                 .help = "debug files or unstripped binaries, by name or build id; may be repeated",
                 FIELD(option_text_list, saved_options, debug_folders)},
		{"debuginfod", .argument = "URL", .help = "a server to fetch debug files from",
                 FIELD(option_debuginfod_urls, saved_options, debuginfod)},
		{0},
	},
};

static int check_folder(const char *path, const char *option, struct error *error)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return fail(error, -EINVAL, "cannot use %s (%s): give %s a folder", path,
		            strerror(errno), option);
	return 0;
}

int saved_add_symbols(const struct saved_options *options, bool with_lines,
                      struct profile **profile, struct error *error)
{
	struct places places = {options->symfs ?: "/", options->debug_folders};

	if (!with_lines && !options->symfs && !options->debug_folders.count &&
	    !options->debuginfod) {
		/*
		 * Other tools' addresses may not match the ELF file's, so name their profiles only
		 * if an option asks for it.
		 */
		if (!(*profile)->info.foreign)
			profile_add_late_names(*profile, &places);
		return 0;
	}
	TRY(check_folder(places.root, "--symfs", error));
	for (size_t i = 0; i < places.debug_folders.count; i++)
		TRY(check_folder(places.debug_folders.items[i], "--debug-dir", error));
	if (options->debuginfod)
		TRY(debuginfod_create(options->debuginfod, NULL, 0, &places.server, error));

	struct profile *enriched = profile_enrich(*profile, &places, with_lines);
	debuginfod_destroy(places.server);
	profile_destroy(*profile);
	*profile = enriched;
	if (with_lines)
		profile_note_missing_lines(enriched);
	return 0;
}
