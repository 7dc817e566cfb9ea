/* The function of each helper, and at the end a table of their privileges and time limits. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "debuginfo/lookup.h"
#include "ember/exit_status.h"
#include "metadata/host_files.h"
#include "runtime/runtime.h"
#include "server/map_requests.h"
#include "supervisor/folders.h"
#include "supervisor/helpers.h"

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

/* Finds source lines and names in this machine's files, and in those of its containers. */
static int lines_helper_run(const struct helper_call *call, struct error *error)
{
	return enrichment_serve(call->socket, this_machine(call->config), error);
}

/*
 * A child does the work: a process stalled on a file system may be unkillable, and must not hold
 * one of the few helper slots.
 */
static int names_helper_run(const struct helper_call *call, struct error *error)
{
	int alive[2];
	pid_t child = pipe2(alive, O_CLOEXEC) < 0 ? -1 : fork();

	if (child < 0)
		return fail(error, -errno, "cannot fork (%s)", strerror(errno));
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		lookup_serve(call->socket, this_machine(call->config));
		_exit(EXIT_DONE);
	}
	close(alive[1]);

	struct pollfd watched[] = {{alive[0]}, {call->socket, POLLRDHUP}};
	poll(watched, ARRAY_LENGTH(watched), -1);
	if (poll(watched, 1, EXIT_GRACE_MILLISECONDS) > 0)
		waitpid(child, NULL, 0);
	return 0;
}

static int debuginfod_helper_permit(const struct config *config, struct error *error)
{
	return config->symbols.debuginfod ? 0 : fail(error, -ENOTSUP, "no server is configured");
}

/* Enters the cache's folder as root, since the helper's user may lack access to data_dir. */
static int debuginfod_helper_prepare(const struct helper_call *call, const struct account *account,
                                     struct error *error)
{
	return enter_owned_folder(call->config->daemon.data_dir, "debuginfod", account, error);
}

/* Finds lines and names through debuginfod, with no more access to files than the server's user. */
static int debuginfod_helper_run(const struct helper_call *call, struct error *error)
{
	const struct symbol_settings *settings = &call->config->symbols;
	struct places places = {0};

	TRY(debuginfod_create(settings->debuginfod, "cache", settings->debuginfod_cache_size,
	                      &places.server, error));
	int status = enrichment_serve(call->socket, &places, error);
	debuginfod_destroy(places.server);
	return status;
}

/* Asks one process to write its JIT map. The messages are in server/map_requests.h. */
static int map_helper_run(const struct helper_call *call, struct error *error)
{
	struct helper_greeting outcome = {0};
	struct map_request request;

	if (recv(call->socket, &request, sizeof(request), MSG_WAITALL) != sizeof(request) ||
	    request.runtime >= RUNTIME_COUNT || !runtimes[request.runtime]->ask_for_map)
		return fail(error, -EPIPE, "the server sent no request");
	outcome.status =
		runtimes[request.runtime]->ask_for_map(call->pid, request.seen_at, &outcome.error);
	send(call->socket, &outcome, sizeof(outcome), MSG_NOSIGNAL);
	return 0;
}

static int containers_helper_run(const struct helper_call *call, struct error *error)
{
	return host_files_serve(call->socket, error);
}

const struct helper_spec helper_table[HELPER_KIND_COUNT] = {
	[HELPER_LINES] =
		{
			.name = "ember-lines",
			.run = lines_helper_run,
			.capabilities =
				CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_SYS_PTRACE),
			.permissions = MAY_FORK,
			.time_limit = 3 * MINUTE,
		},
	[HELPER_NAMES] =
		{
			.name = "ember-names",
			.run = names_helper_run,
			.capabilities =
				CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_SYS_PTRACE),
			.permissions = MAY_FORK | MAY_EXECUTE,
			.time_limit = 3 * MINUTE,
		},
	[HELPER_CONTAINERS] =
		{
			.name = "ember-pods",
			.run = containers_helper_run,
			.capabilities =
				CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_SYS_PTRACE),
			.time_limit = 10 * SECOND,
		},
	[HELPER_MAP] =
		{
			.name = "ember-jvm",
			.run = map_helper_run,
			.stays_root = true, /* Until it knows the target's user. */
			.capabilities = CAPABILITY(CAP_DAC_READ_SEARCH) |
                                        CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_SETUID) |
                                        CAPABILITY(CAP_SETGID),
			.permissions = MAY_USE_UNIX_SOCKETS | MAY_ATTACH,
			.time_limit = 20 * SECOND,
		},
	[HELPER_DEBUGINFOD] =
		{
			.name = "ember-fetch",
			.run = debuginfod_helper_run,
			.permit = debuginfod_helper_permit,
			.prepare = debuginfod_helper_prepare,
			.permissions = MAY_USE_NETWORK | MAY_MANAGE_FILES | MAY_FORK,
			.time_limit = 15 * MINUTE,
		},
};
