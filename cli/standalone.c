#include "standalone.h"

#include <libgen.h>

#include "base/text.h"

/* Longer, and the socket's path would not fit. */
#define MAX_TEMPORARY_FOLDER 64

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
	struct error complaint;

	background_stop(daemon, &complaint);
	if (text_starts_with(complaint.message, prefix))
		return fail(error, -EIO, "%s", complaint.message + strlen(prefix));
	return fail(error, -EIO, "%s: install emberd together with emberctl",
	            *complaint.message ? complaint.message : "emberd did not start");
}

int standalone_start(struct background *daemon, struct client *client, struct error *error)
{
	const char *parent = getenv("TMPDIR");

	if (client->options->socket || client->options->hosts.count || client->options->hosts_file)
		return fail(
			error, -EINVAL,
			"--standalone starts a daemon of its own: leave out --socket and --host");
	if (!parent || *parent != '/' || strlen(parent) > MAX_TEMPORARY_FOLDER)
		parent = "/tmp";
	AUTO_FREE char *folder = format_text("%s/ember-XXXXXX", parent);
	if (!mkdtemp(folder))
		return fail(error, -EIO, "cannot create a folder in %s (%s): set TMPDIR to another",
		            parent, strerror(errno));

	AUTO_FREE char *program = find_daemon();
	AUTO_FREE char *socket = format_text("%s/emberd.sock", folder);
	const char *words[] = {program,    "--standalone", "--config", "/dev/null",
	                       "--socket", socket,         NULL};
	AUTO_CLOSE int output = background_start(daemon, words, false);
	char ready;
	if (read(output, &ready, 1) == 1)
		return client_add_socket(client, socket, error);
	int status = explain_failure(daemon, error);
	rmdir(folder);
	return status;
}
