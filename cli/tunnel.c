#include "tunnel.h"

/* The remote shell reads this, so the path is quoted. */
static char *relay_command_line(const char *socket_path)
{
	AUTO_BUFFER struct buffer quoted = {0};

	if (!socket_path)
		return copy_text("emberctl relay");
	for (const char *at = socket_path; *at; at++)
		buffer_append(&quoted, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
	return format_text("emberctl relay --socket '%s'", buffer_text(&quoted));
}

int tunnel_open(struct host *host)
{
	bool may_prompt = isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
	AUTO_FREE char *relay = relay_command_line(host->remote_socket);
	const char *words[12] = {"ssh", "-T", "-oClearAllForwardings=yes", "-oRemoteCommand=none"};
	size_t count = 4;

	if (!may_prompt)
		words[count++] = "-oBatchMode=yes";
	words[count++] = "--";
	words[count++] = host->address;
	words[count++] = relay;
	background_stop(&host->ssh, NULL);
	return background_start(&host->ssh, words, may_prompt);
}
