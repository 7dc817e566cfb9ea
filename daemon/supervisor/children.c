#include "supervisor/children.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/log.h"
#include "ember/exit_status.h"
#include "sample/perf_open.h"

#define COLLECTOR_NICE (-10)
#define WANTED_DESCRIPTORS 65536
#define ORPHAN_SECONDS 20

pid_t child_fork(const char *name, struct error *error)
{
	pid_t pid = fork();
	sigset_t none;

	if (pid < 0)
		return fail(error, -EAGAIN, "cannot start %s (%s): raise the limit on processes",
		            name, strerror(errno));
	if (pid > 0)
		return pid;
	prctl(PR_SET_NAME, name);
	/* A terminal or systemd signals the whole group, but the children must stop in order. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	umask(077);
	return 0;
}

static _Noreturn void exit_with(int status, const struct error *error)
{
	if (status < 0)
		log_error("%s", error->message);
	_exit(status < 0 ? EXIT_FAILED : status);
}

/* Raises the limit as far as is allowed, and tells whether that is enough. */
static bool raise_limit(int resource, rlim_t wanted)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	struct rlimit raised = {MAX(limit.rlim_cur, wanted), MAX(limit.rlim_max, wanted)};
	if (setrlimit(resource, &raised) == 0)
		return true;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
	return false;
}

/* Never CAP_SYS_ADMIN, not even as a fallback, since the collector parses any user's files. */
static uint64_t collector_capabilities(bool memory_lock_is_limited)
{
	uint64_t wanted = CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON) |
	                  CAPABILITY(CAP_CHECKPOINT_RESTORE) | CAPABILITY(CAP_SYS_PTRACE) |
	                  CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_SYSLOG);

	/* Docker's default set has this one in place of CAP_DAC_READ_SEARCH. */
	if (!(capabilities_held() & CAPABILITY(CAP_DAC_READ_SEARCH)))
		wanted |= CAPABILITY(CAP_DAC_OVERRIDE);
	return memory_lock_is_limited ? wanted | CAPABILITY(CAP_IPC_LOCK) : wanted;
}

static int run_collector(const struct collector_settings *settings, const struct account *account,
                         struct collector_sockets sockets, struct error *error)
{
	struct collector *collector;

	keep_only_descriptors(
		(int[]){sockets.feed, sockets.settings, sockets.probes, sockets.events}, 4);
	perf_open_through(sockets.events);
	setpriority(PRIO_PROCESS, 0, COLLECTOR_NICE);
	raise_limit(RLIMIT_NOFILE, WANTED_DESCRIPTORS);
	uint64_t capabilities = collector_capabilities(!raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY));
	TRY(confine(&(struct confinement){account, capabilities, MAY_SAMPLE, SIGKILL}, error));
	TRY(collector_create(settings, sockets.feed, sockets.settings, &collector, error));
	if (!(capabilities_held() & CAPABILITY(CAP_SYS_PTRACE)))
		log_warning("other users' processes may have no names: grant CAP_SYS_PTRACE");
	if (!(capabilities_held() & CAPABILITY(CAP_CHECKPOINT_RESTORE)))
		log_warning("deleted libraries may have no names: grant CAP_CHECKPOINT_RESTORE");
	collector_allow_probes(collector, sockets.probes);
	return collector_run(collector, error);
}

pid_t collector_start(const struct collector_settings *settings, const struct account *account,
                      struct collector_sockets sockets, struct error *error)
{
	pid_t pid = child_fork("emberd-collect", error);

	if (pid == 0)
		exit_with(run_collector(settings, account, sockets, error), error);
	return pid;
}

/* The server notices the supervisor's death, saves and exits. The alarm kills it if it hangs. */
static void limit_remaining_life(int signal_number)
{
	alarm(ORPHAN_SECONDS);
}

static int run_server(struct server_start *start, const struct account *account, pid_t collector,
                      struct error *error)
{
	int kept[4 + MAX_TCP_SOCKETS] = {start->control_fd, start->feed_fd, start->local_fd,
	                                 start->history_fd};

	memcpy(&kept[4], start->tcp_fds, sizeof(start->tcp_fds));
	keep_only_descriptors(kept, 4 + start->tcp_count);
	usage_watch(&start->usage, getppid());
	usage_watch(&start->usage, collector);
	usage_watch(&start->usage, getpid());
	raise_limit(RLIMIT_NOFILE, WANTED_DESCRIPTORS);
	signal(SIGUSR1, limit_remaining_life);
	TRY(confine(&(struct confinement){account, 0, MAY_USE_NETWORK | MAY_MANAGE_FILES, SIGUSR1},
	            error));
	/* By descriptor, since the server may have no right to pass through the folders above. */
	if (start->history_fd >= 0 && fchdir(start->history_fd) < 0)
		return fail(error, -EIO, "cannot enter the history's folder (%s): give it mode 700",
		            strerror(errno));
	return server_run(start);
}

pid_t server_start(struct server_start *start, const struct account *account, pid_t collector,
                   struct error *error)
{
	pid_t pid = child_fork("emberd-server", error);

	if (pid == 0)
		exit_with(run_server(start, account, collector, error), error);
	return pid;
}
