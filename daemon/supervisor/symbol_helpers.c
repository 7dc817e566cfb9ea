#include "supervisor/symbol_helpers.h"

#include "supervisor/folders.h"

int lines_helper_run(const struct helper_call *call, struct error *error)
{
	const struct config *config = call->settings;
	AUTO_FREE char *folders = copy_text(config->collector.debug_folders);
	struct places places = {.root = "/", .in_processes = true};

	for (char *folder, *rest = folders; (folder = strsep(&rest, ":"));)
		if (folder[0])
			VECTOR_PUSH(places.debug_folders, folder);
	int status = enrichment_serve(call->socket, &places, error);
	free(places.debug_folders.items);
	return status;
}

int debuginfod_helper_permit(const void *settings, struct error *error)
{
	const struct config *config = settings;

	return config->symbols.debuginfod ? 0 : fail(error, -ENOTSUP, "no server is configured");
}

/* As its working folder the cache is within reach, whoever may pass through the data folder. */
int debuginfod_helper_prepare(const struct helper_call *call, const struct account *account,
                              struct error *error)
{
	const struct config *config = call->settings;

	return enter_owned_folder(config->daemon.data_dir, "debuginfod", account, error);
}

int debuginfod_helper_run(const struct helper_call *call, struct error *error)
{
	const struct symbol_settings *settings = &((const struct config *)call->settings)->symbols;
	struct places places = {0};

	TRY(debuginfod_create(settings->debuginfod, "cache", settings->debuginfod_cache_size,
	                      &places.server, error));
	int status = enrichment_serve(call->socket, &places, error);
	debuginfod_destroy(places.server);
	return status;
}
