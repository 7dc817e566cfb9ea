#include "client/background.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/text_file.h"

#define MAX_TEMPORARY_FOLDER 64

static _Noreturn void become(const char *const *words, bool may_prompt, int connection, int errors)
{
	sigset_t none;

	/* Ctrl-C ends a capture early. The child must survive it, to deliver the profile. */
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

int background_start(struct background *background, const char *const *words, int fd,
                     bool may_prompt)
{
	AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
	pid_t pid = errors < 0 ? -1 : fork();

	if (pid < 0)
		return -errno;
	if (pid == 0)
		become(words, may_prompt, fd, errors);
	*background = (struct background){pid, take_fd(&errors)};
	return 0;
}

int background_open(struct background *background, const char *const *words)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	background_start(background, words, ends[1], false);
	close(ends[1]);
	return ends[0];
}

void background_stop(struct background *background)
{
	if (!background->pid)
		return;
	kill(background->pid, SIGTERM);
	waitpid(background->pid, NULL, 0);
	close(background->errors);
	background->pid = 0;
}

int background_fail(struct background *background, const char *prefix, const char *cause,
                    const char *remedy, struct error *error)
{
	AUTO_BUFFER struct buffer text = {0};

	if (background->pid && lseek(background->errors, 0, SEEK_SET) == 0)
		buffer_read(&text, background->errors, MIB);
	background_stop(background);
	for (char *line, *rest = buffer_text(&text); (line = text_next_entry(&rest));)
		cause = line;
	if (text_starts_with(cause, prefix))
		return fail(error, -EIO, "%s", cause + strlen(prefix));
	return fail(error, -EIO, "%s: %s", cause, remedy);
}

int socket_folder_create(char **ret, struct error *error)
{
	const char *parent = getenv("TMPDIR");

	if (!parent || *parent != '/' || strlen(parent) > MAX_TEMPORARY_FOLDER)
		parent = "/tmp";
	*ret = format_text("%s/ember-XXXXXX", parent);
	if (!mkdtemp(*ret))
		return fail(error, -EIO, "cannot create a folder in %s (%s): set TMPDIR to another",
		            parent, strerror(errno));
	return 0;
}
