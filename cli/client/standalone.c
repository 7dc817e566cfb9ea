#include "client/standalone.h"

#include <libgen.h>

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
	AUTO_CLOSE int output = background_open(daemon, words);
	/* The daemon prints a line when it is ready to sample. */
	if (read(output, &(char){0}, 1) == 1)
		return client_add_socket(client, socket, error);
	int status = background_fail(daemon, "emberd: error: ", "emberd did not start",
	                             "install emberd together with emberctl", error);
	rmdir(folder);
	return status;
}
