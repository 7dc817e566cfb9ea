#include "commands/workload.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/memory.h"

/* If emberctl ends before it releases the child, the command never runs. */
static _Noreturn void wait_and_run(char **words, bool keeps_stdout, int gate)
{
	char go;

	if (!keeps_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (read(gate, &go, 1) == 1) {
		execvp(words[0], words);
		send(gate, &(int){errno}, sizeof(int), MSG_NOSIGNAL);
	}
	_exit(127);
}

int workload_prepare(struct workload *workload, char **words, bool keeps_stdout,
                     struct error *error)
{
	int ends[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();

	if (pid < 0)
		return fail(error, -EIO, "cannot start %s (%s): raise the limits that ulimit shows",
		            words[0], strerror(errno));
	close(ends[pid != 0]);
	if (pid == 0)
		wait_and_run(words, keeps_stdout, ends[1]);
	*workload = (struct workload){words[0], pid, ends[0]};
	return 0;
}

int workload_release(struct workload *workload, struct error *error)
{
	AUTO_CLOSE int gate = take_fd(&workload->gate);
	int code;

	send(gate, "", 1, MSG_NOSIGNAL);
	if (read(gate, &code, sizeof(code)) != sizeof(code))
		return 0;
	waitpid(workload->pid, NULL, 0);
	workload->pid = 0;
	return fail(error, -ENOEXEC, "cannot run %s (%s): check its name and permissions",
	            workload->name, strerror(code));
}

bool workload_has_ended(struct workload *workload, bool wait)
{
	int status = 0;

	if (!workload->pid)
		return true;
	if (waitpid(workload->pid, &status, wait ? 0 : WNOHANG) == 0)
		return false;
	workload->pid = 0;
	workload->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	if (WIFSIGNALED(status))
		log_warning("%s was ended by signal %d (%s)", workload->name, WTERMSIG(status),
		            strsignal(WTERMSIG(status)));
	else if (status != 0)
		log_warning("%s failed with exit status %d", workload->name, WEXITSTATUS(status));
	return true;
}
