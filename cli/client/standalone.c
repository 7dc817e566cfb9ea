#include "client/standalone.h"

#include <fcntl.h>
#include <libgen.h>

#include "base/text.h"

/* Beside this program in the build folder, in sbin once installed, or else on the PATH. */
static char *find_daemon(void)
{
	static const char *const places[] = {"emberd", "../sbin/emberd"};
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	const char *folder = self ? dirname(self) : NULL;

	for (size_t i = 0; folder && i < ARRAY_LENGTH(places); i++) {
		AUTO_FREE char *path = format_text("%s/%s", folder, places[i]);
		if (access(path, X_OK) == 0)
			return TAKE(path);
	}
	return copy_text("emberd");
}

static int explain_failure(struct background *daemon, struct error *error)
{
	static const char prefix[] = "emberd: error: ";
	struct error last_line;

	background_stop(daemon, &last_line);
	if (text_starts_with(last_line.message, prefix))
		return fail(error, -EIO, "%s", last_line.message + strlen(prefix));
	return fail(error, -EIO, "%s: install emberd together with emberctl",
	            *last_line.message ? last_line.message : "emberd did not start");
}

/* The daemon writes a line once it samples. */
static bool start_and_await(struct background *daemon, const char *const *words)
{
	int ends[2];
	char ready;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	AUTO_CLOSE int output = ends[0];
	background_start(daemon, words, ends[1], false);
	close(ends[1]);
	return read(output, &ready, 1) == 1;
}

int standalone_start(struct background *daemon, struct client *client, struct error *error)
{
	AUTO_FREE char *folder = NULL;

	if (client->options->socket || client->options->hosts.count || client->options->hosts_file)
		return fail(
			error, -EINVAL,
			"--standalone starts a daemon of its own: leave out --socket and --host");
	TRY(socket_folder_create(&folder, error));

	AUTO_FREE char *program = find_daemon();
	AUTO_FREE char *socket = format_text("%s/emberd.sock", folder);
	const char *words[] = {program,    "--standalone", "--config", "/dev/null",
	                       "--socket", socket,         NULL};
	if (start_and_await(daemon, words))
		return client_add_socket(client, socket, error);
	int status = explain_failure(daemon, error);
	rmdir(folder);
	return status;
}
