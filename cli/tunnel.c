#include "tunnel.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/text_file.h"

struct tunnel {
	pid_t pid;
	int errors; /* What ssh writes to stderr. Its prompts go to the terminal itself. */
};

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

static _Noreturn void become_ssh(const struct host *host, int connection, int errors)
{
	bool may_prompt = isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
	const char *words[12] = {"ssh", "-T", "-oClearAllForwardings=yes", "-oRemoteCommand=none"};
	size_t count = 4;

	if (!may_prompt)
		words[count++] = "-oBatchMode=yes";
	words[count++] = "--";
	words[count++] = host->address;
	words[count++] = relay_command_line(host->remote_socket);

	/* Ctrl-C ends a capture early, and the profile must still come through. */
	signal(SIGINT, SIG_IGN);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	dup2(connection, STDIN_FILENO);
	dup2(connection, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	execvp(words[0], (char **)words);
	fprintf(stderr, "cannot run ssh: %s\n", strerror(errno));
	_exit(127);
}

int tunnel_open(struct host *host)
{
	int ends[2];

	tunnel_close(host, NULL);
	AUTO_CLOSE int errors = memfd_create("ssh-errors", MFD_CLOEXEC);
	if (errors < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	AUTO_CLOSE int near = ends[0];
	AUTO_CLOSE int far = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0)
		become_ssh(host, far, errors);
	host->tunnel = NEW(struct tunnel);
	*host->tunnel = (struct tunnel){pid, take_fd(&errors)};
	return take_fd(&near);
}

static void read_last_line(int fd, struct error *complaint)
{
	AUTO_BUFFER struct buffer text = {0};

	lseek(fd, 0, SEEK_SET);
	buffer_read(&text, fd, MIB);
	for (char *line, *rest = buffer_text(&text); (line = text_next_entry(&rest));)
		fail(complaint, 0, "%s", line);
}

void tunnel_close(struct host *host, struct error *complaint)
{
	AUTO_FREE struct tunnel *tunnel = TAKE(host->tunnel);

	if (complaint)
		complaint->message[0] = '\0';
	if (!tunnel)
		return;
	if (complaint)
		read_last_line(tunnel->errors, complaint);
	kill(tunnel->pid, SIGTERM);
	waitpid(tunnel->pid, NULL, 0);
	close(tunnel->errors);
}
