#include "supervisor/helpers.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/log.h"
#include "ember/exit_status.h"
#include "supervisor/children.h"

static void greet(int socket, const struct helper_greeting *greeting)
{
	send(socket, greeting, sizeof(*greeting), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static _Noreturn void run(const struct helpers *helpers, const struct helper_spec *spec,
                          const struct helper_call *call)
{
	struct confinement confinement = {spec->stays_root ? NULL : &helpers->account,
	                                  spec->capabilities, spec->permissions, SIGKILL};
	struct helper_greeting greeting = {0};

	keep_only_descriptors(&call->socket, 1);
	signal(SIGXFSZ, SIG_IGN);
	if (spec->prepare)
		greeting.status = spec->prepare(call, &helpers->account, &greeting.error);
	if (greeting.status == 0)
		greeting.status = confine(&confinement, &greeting.error);
	greet(call->socket, &greeting);
	if (greeting.status == 0 && spec->run(call, &greeting.error) >= 0)
		_exit(EXIT_DONE);
	log_warning("%s: %s", spec->name, greeting.error.message);
	_exit(EXIT_FAILED);
}

static struct running_helper *find(struct helpers *helpers, pid_t pid)
{
	for (size_t i = 0; i < MAX_HELPERS; i++)
		if (helpers->running[i].pid == pid)
			return &helpers->running[i];
	return NULL;
}

static int start(struct helpers *helpers, const struct config *config, uint32_t kind, uint32_t pid,
                 int socket, struct error *error)
{
	struct running_helper *slot = find(helpers, 0);

	if (kind >= helpers->kinds || pid > INT32_MAX)
		return fail(error, -EIO, "there is no such helper: please report this as a bug");
	const struct helper_spec *spec = &helpers->table[kind];
	if (spec->permit)
		TRY(spec->permit(config, error));
	if (!slot)
		return fail(error, -EAGAIN, "%d helpers are running, which is the limit: try again",
		            MAX_HELPERS);
	pid_t child = child_fork(spec->name, error);
	TRY(child);
	if (child == 0)
		run(helpers, spec, &(struct helper_call){socket, pid, config});
	*slot = (struct running_helper){child, monotonic_now() + spec->time_limit, spec->name};
	return 0;
}

void helpers_start(struct helpers *helpers, const struct config *config, uint32_t kind,
                   uint32_t pid, int socket)
{
	struct helper_greeting refusal = {0};
	int domain = 0;

	/* Only Unix sockets: another kind could give a helper network access that is forbidden. */
	getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof(domain)});
	if (domain != AF_UNIX)
		return;
	refusal.status = start(helpers, config, kind, pid, socket, &refusal.error);
	if (refusal.status < 0)
		greet(socket, &refusal);
}

void helpers_reap(struct helpers *helpers, pid_t pid, int status)
{
	struct running_helper *helper = find(helpers, pid);

	if (!helper)
		return;
	if (WIFSIGNALED(status))
		log_warning("%s ended early: %s", helper->name,
		            helper->deadline == INT64_MAX ? "its time was up"
		                                          : strsignal(WTERMSIG(status)));
	helper->pid = 0;
}

int64_t helpers_enforce(struct helpers *helpers, int64_t now)
{
	int64_t next = INT64_MAX;

	for (size_t i = 0; i < MAX_HELPERS; i++) {
		struct running_helper *helper = &helpers->running[i];
		if (helper->pid && helper->deadline <= now) {
			kill(helper->pid, SIGKILL);
			helper->deadline = INT64_MAX;
		}
		if (helper->pid)
			next = MIN(next, helper->deadline);
	}
	return next;
}
