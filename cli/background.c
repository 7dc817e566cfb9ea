#include "background.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/text_file.h"

static _Noreturn void become(const char *const *words, bool may_prompt, int connection, int errors)
{
	sigset_t none;

	/* Ctrl-C ends a capture early, and the profile must still come through. */
	signal(SIGINT, SIG_IGN);
	if (!may_prompt)
		setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	dup2(connection, STDIN_FILENO);
	dup2(connection, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	execvp(words[0], (char **)words);
	fprintf(stderr, "cannot run %s (%s)\n", words[0], strerror(errno));
	_exit(127);
}

int background_start(struct background *background, const char *const *words, bool may_prompt)
{
	AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
	int ends[2];

	if (errors < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	AUTO_CLOSE int near = ends[0];
	AUTO_CLOSE int far = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0)
		become(words, may_prompt, far, errors);
	*background = (struct background){pid, take_fd(&errors)};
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

void background_stop(struct background *background, struct error *complaint)
{
	if (complaint)
		complaint->message[0] = '\0';
	if (!background->pid)
		return;
	if (complaint)
		read_last_line(background->errors, complaint);
	kill(background->pid, SIGTERM);
	waitpid(background->pid, NULL, 0);
	close(background->errors);
	background->pid = 0;
}
