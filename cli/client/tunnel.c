#include "client/tunnel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/memory.h"
#include "base/shell.h"

int tunnel_prepare(struct tunnel *tunnel, struct error *error)
{
	struct sockaddr_un address = {AF_UNIX};
	AUTO_FREE char *folder = NULL;

	if (*tunnel->path)
		return 0;
	TRY(socket_folder_create(&folder, error));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/ssh", folder);
	AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool listens = bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	               listen(listener, 1) == 0;
	/*
	 * Unlink the socket and reach it through an O_PATH descriptor: nobody else can connect, and
	 * no file is left if we are killed.
	 */
	tunnel->handle = listens ? open(address.sun_path, O_PATH | O_CLOEXEC) : -1;
	int code = errno;
	unlink(address.sun_path);
	rmdir(folder);
	if (tunnel->handle < 0)
		return fail(error, -EIO,
		            "cannot create a socket for ssh (%s): check TMPDIR and ulimit -n",
		            strerror(code));
	tunnel->listener = take_fd(&listener);
	snprintf(tunnel->path, sizeof(tunnel->path), "/proc/self/fd/%d", tunnel->handle);
	return 0;
}

void tunnel_serve(struct tunnel *tunnel, const char *destination, const char *socket_path)
{
	AUTO_CLOSE int fd =
		*tunnel->path ? accept4(tunnel->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
	const char *words[12] = {"ssh", "-T", "-oClearAllForwardings=yes", "-oRemoteCommand=none"};
	size_t count = 4;
	AUTO_BUFFER struct buffer quoted = {0};

	if (fd < 0)
		return;
	/* The remote shell reads this, so the path is quoted. */
	if (socket_path)
		shell_append(&quoted, socket_path);
	AUTO_FREE char *relay = format_text("emberctl relay%s%s", socket_path ? " --socket " : "",
	                                    buffer_text(&quoted));
	bool may_prompt = isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
	if (!may_prompt)
		words[count++] = "-oBatchMode=yes";
	words[count++] = "--";
	words[count++] = destination;
	words[count++] = relay;
	background_stop(&tunnel->ssh);
	background_start(&tunnel->ssh, words, fd, may_prompt);
}

void tunnel_deinit(struct tunnel *tunnel)
{
	background_stop(&tunnel->ssh);
	if (*tunnel->path) {
		close(tunnel->listener);
		close(tunnel->handle);
	}
}
