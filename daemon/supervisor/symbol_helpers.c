#include "supervisor/symbol_helpers.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "debuginfo/lookup.h"
#include "ember/exit_status.h"
#include "supervisor/folders.h"

#define EXIT_GRACE_MILLISECONDS 1000

/* The helper ends after its one job, so this is never freed. */
static const struct places *this_machine(const struct config *config)
{
	static struct running_roots running;
	static struct places places = {.root = "/", .running = &running};
	static char folders[sizeof(config->collector.debug_folders)];

	memcpy(folders, config->collector.debug_folders, sizeof(folders));
	for (char *folder, *rest = folders; (folder = strsep(&rest, ":"));)
		if (folder[0])
			VECTOR_PUSH(places.debug_folders, folder);
	return &places;
}

int lines_helper_run(const struct helper_call *call, struct error *error)
{
	return enrichment_serve(call->socket, this_machine(call->settings), error);
}

/* A child does the work, since one that a file system has stalled may not die, and helpers are few.
 */
int names_helper_run(const struct helper_call *call, struct error *error)
{
	int alive[2];
	pid_t child = pipe2(alive, O_CLOEXEC) < 0 ? -1 : fork();

	if (child < 0)
		return fail(error, -errno, "cannot fork (%s)", strerror(errno));
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		lookup_serve(call->socket, this_machine(call->settings));
		_exit(EXIT_DONE);
	}
	close(alive[1]);

	struct pollfd watched[] = {{alive[0]}, {call->socket, POLLRDHUP}};
	poll(watched, ARRAY_LENGTH(watched), -1);
	if (poll(watched, 1, EXIT_GRACE_MILLISECONDS) > 0)
		waitpid(child, NULL, 0);
	return 0;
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
