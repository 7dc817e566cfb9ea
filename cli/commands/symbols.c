#include "commands/symbols.h"

#include <fcntl.h>

#include "debuginfo/service.h"

const struct option_group symbols_options_group = {
	"Naming a saved profile",
	(const struct option_spec[]){
		{"symfs", .argument = "DIR",
                 .help = "a copy of the profiled machine's root folder, to take binaries from",
                 FIELD(option_text, symbols_options, symfs)},
		{"debug-dir", .argument = "DIR",
                 .help = "debug files or unstripped binaries, by name or build id; may be repeated",
                 FIELD(option_text_list, symbols_options, debug_folders)},
		{"debuginfod", .argument = "URL", .help = "a server to fetch debug files from",
                 FIELD(option_debuginfod_urls, symbols_options, debuginfod)},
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

int add_symbols(const struct symbols_options *options, bool with_lines, struct profile **profile,
                struct error *error)
{
	struct places places = {options->symfs ?: "/", options->debug_folders};

	if (!with_lines && !options->symfs && !options->debug_folders.count &&
	    !options->debuginfod) {
		/* Other tools' addresses may not be the file's, so theirs are named only on
		 * request. */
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
