#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "client/transfer.h"
#include "command.h"
#include "ember/defaults.h"

/* False at the end of the input, and once the output is gone. */
static bool copy_some(int from, int to)
{
	char bytes[64 * KIB];
	ssize_t size = read(from, bytes, sizeof(bytes));

	for (ssize_t done = 0, written; done < size; done += written)
		if ((written = write(to, bytes + done, size - done)) < 0)
			return false;
	return size > 0;
}

static int run(struct invocation *call, void *options, struct error *error)
{
	const char *path =
		call->client.options->socket ?: getenv("EMBER_SOCKET") ?: EMBER_DEFAULT_SOCKET;
	struct sockaddr_un address = {AF_UNIX};
	AUTO_CLOSE int daemon = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct pollfd inputs[] = {{STDIN_FILENO, POLLIN}, {daemon, POLLIN}};

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (connect(daemon, (struct sockaddr *)&address, sizeof(address)) < 0)
		return explain_socket_failure(path, errno, error);
	while (poll(inputs, ARRAY_LENGTH(inputs), -1) > 0) {
		if (inputs[1].revents && !copy_some(daemon, STDOUT_FILENO))
			break;
		if (inputs[0].revents && !copy_some(STDIN_FILENO, daemon))
			break;
	}
	return 0;
}

const struct command relay_command = {
	.name = "relay",
	.summary = "join stdin and stdout to the daemon's socket, for ssh://",
	.usage = "[--socket PATH]",
	.description = "Carries HTTP between stdin and stdout and the local daemon's socket, until "
		       "either\n"
		       "side closes. --host ssh://HOST runs it on HOST.\n",
	.examples = "  In authorized_keys, for a key that can profile and do nothing else:\n"
		    "  restrict,command=\"emberctl relay\" ssh-ed25519 AAAA...\n",
	.options = (const struct option_use[]){{0}},
	.run = run,
};
