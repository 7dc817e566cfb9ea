#include "supervisor/supervisor.h"

#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/log.h"
#include "ember/control.h"
#include "ember/exit_status.h"
#include "ember/version.h"
#include "sample/perf_open.h"
#include "supervisor/ceiling.h"
#include "supervisor/children.h"
#include "supervisor/folders.h"
#include "supervisor/handover.h"
#include "supervisor/helpers.h"
#include "supervisor/notify.h"
#include "supervisor/sockets.h"
#include "supervisor/uprobes.h"

#define STOP_TIMEOUT (45 * SECOND)
#define EXIT_TIMEOUT (1500 * MILLISECOND)
#define NEVER INT64_MAX

struct supervisor {
	const struct config_source *source;
	bool is_standalone;
	struct config *config;
	struct config *offered; /* Sent to the server, which has yet to accept it. */
	bool must_reload;
	bool is_ready;

	int signal_fd, control_fd, settings_fd, probes_fd, events_fd;
	pid_t collector, server; /* 0 once ended. */
	struct helpers helpers;
	struct probe_grants probe_grants;
	int64_t next_ping, stop_deadline;
	bool is_stopping;
	int exit_status;
};

static int make_pair(int type, int *one, int *other, struct error *error)
{
	int ends[2];

	if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(error, -EIO, "cannot create a socket pair (%s): raise ulimit -n",
		            strerror(errno));
	/* Room for all settings at once, since the supervisor never waits to send. */
	if (type == SOCK_SEQPACKET &&
	    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUFFORCE, &(int){8 * MIB}, sizeof(int)) < 0)
		setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){8 * MIB}, sizeof(int));
	*one = ends[0];
	*other = ends[1];
	return 0;
}

static void block_signals(struct supervisor *supervisor)
{
	sigset_t handled;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&handled);
	sigaddset(&handled, SIGTERM);
	sigaddset(&handled, SIGINT);
	sigaddset(&handled, SIGHUP);
	sigaddset(&handled, SIGCHLD);
	sigprocmask(SIG_BLOCK, &handled, NULL);
	supervisor->signal_fd = signalfd(-1, &handled, SFD_CLOEXEC);
}

static int open_listeners(const struct supervisor *supervisor, struct local_socket *local,
                          struct server_start *start, struct error *error)
{
	const struct config *config = supervisor->config;
	gid_t group = -1;

	if (!supervisor->is_standalone)
		TRY(group_find(config->daemon.socket_group, &group, error));
	TRY(local_socket_open(local, config->daemon.socket, group, error));
	start->local_fd = local->fd;
	if (config->server.remote.listen) {
		int count = tcp_listen(config->server.remote.listen, start->tcp_fds,
		                       MAX_TCP_SOCKETS, error);
		TRY(count);
		start->tcp_count = count;
	}
	return 0;
}

/* After a failure the process exits, which closes what was opened and ends any child. */
static int start_children(struct supervisor *supervisor, struct local_socket *local,
                          struct error *error)
{
	struct config *config = supervisor->config;
	struct account *account = &supervisor->helpers.account;
	struct server_start start = {0};
	AUTO_CLOSE int history_fd = -1;
	AUTO_CLOSE int collector_feed = -1;
	AUTO_CLOSE int collector_settings = -1;
	AUTO_CLOSE int collector_probes = -1;
	AUTO_CLOSE int collector_events = -1;

	TRY(account_find(config->daemon.user, account, error));
	TRY(account_check(account, error));
	TRY(make_pair(SOCK_SEQPACKET, &supervisor->control_fd, &start.control_fd, error));
	TRY(make_pair(SOCK_SEQPACKET, &supervisor->settings_fd, &collector_settings, error));
	TRY(make_pair(SOCK_SEQPACKET, &supervisor->probes_fd, &collector_probes, error));
	TRY(make_pair(SOCK_SEQPACKET, &supervisor->events_fd, &collector_events, error));
	TRY(make_pair(SOCK_STREAM, &start.feed_fd, &collector_feed, error));
	TRY(handover_send(config, supervisor->control_fd, error));
	if (!supervisor->is_standalone)
		TRY(history_fd =
		            history_folder_open(config->daemon.data_dir, account, true, error));
	start.history_fd = history_fd;
	TRY(open_listeners(supervisor, local, &start, error));

	config->collector.always_on &= !supervisor->is_standalone;
	struct collector_sockets sockets = {collector_feed, collector_settings, collector_probes,
	                                    collector_events};
	TRY(supervisor->collector = collector_start(&config->collector, account, sockets, error));
	TRY(supervisor->server = server_start(&start, account, supervisor->collector, error));
	/* start.feed_fd stays open, or the collector logs a second error when the server dies. */
	close(start.control_fd);
	close(start.local_fd);
	for (size_t i = 0; i < start.tcp_count; i++)
		close(start.tcp_fds[i]);
	return 0;
}

/* The server has the collector hand over its last samples, saves them, and exits. */
static void stop(struct supervisor *supervisor)
{
	if (supervisor->is_stopping)
		return;
	supervisor->is_stopping = true;
	supervisor->stop_deadline = monotonic_now() + STOP_TIMEOUT;
	supervisor->next_ping = NEVER;
	notify_service_manager("STOPPING=1");
	shutdown(supervisor->control_fd, SHUT_WR);
	helpers_enforce(&supervisor->helpers, NEVER);
}

static void end_reload(struct supervisor *supervisor, bool was_accepted)
{
	AUTO(config_destroy) struct config *offered = TAKE(supervisor->offered);

	notify_service_manager("READY=1");
	if (!offered || !was_accepted)
		return;
	offered->collector.always_on &= !supervisor->is_standalone;
	send(supervisor->settings_fd, &offered->collector, sizeof(offered->collector),
	     MSG_DONTWAIT);
	config_destroy(supervisor->config);
	supervisor->config = TAKE(offered);
	log_info("reloaded the settings");
}

static void begin_reload(struct supervisor *supervisor)
{
	AUTO_FREE char *state = format_text("RELOADING=1\nMONOTONIC_USEC=%lld",
	                                    (long long)(monotonic_now() / MICROSECOND));
	struct error error;

	supervisor->must_reload = false;
	notify_service_manager(state);
	int status =
		config_load(supervisor->source, supervisor->config, &supervisor->offered, &error)
			?: handover_send(supervisor->offered, supervisor->control_fd, &error);
	if (status < 0) {
		log_error("%s; the old settings stay in force", error.message);
		end_reload(supervisor, false);
	}
}

static void announce_readiness(struct supervisor *supervisor)
{
	supervisor->is_ready = true;
	if (watchdog_interval())
		supervisor->next_ping = monotonic_now();
	notify_service_manager("READY=1");
	if (supervisor->is_standalone)
		dprintf(STDOUT_FILENO, "ready\n");
	else
		log_info("version " EMBER_VERSION " %s, and answers on %s",
		         supervisor->config->collector.always_on ? "is sampling"
		                                                 : "samples only for captures",
		         supervisor->config->daemon.socket);
}

static void take_control_message(struct supervisor *supervisor)
{
	struct control_message message;
	AUTO_CLOSE int fd = -1;

	if (control_receive(supervisor->control_fd, &message, &fd) < 0) {
		close(take_fd(&supervisor->control_fd));
		return;
	}
	/* Served even while stopping: the server's last save may need the history's folder. */
	if (message.kind == CONTROL_FOLDER && !supervisor->is_standalone)
		history_folder_send(fd, supervisor->config->daemon.data_dir,
		                    &supervisor->helpers.account);
	if (supervisor->is_stopping)
		return;
	if (message.kind == CONTROL_READY && !supervisor->is_ready)
		announce_readiness(supervisor);
	else if (message.kind == CONTROL_APPLIED || message.kind == CONTROL_REJECTED)
		end_reload(supervisor, message.kind == CONTROL_APPLIED);
	else if (message.kind == CONTROL_PONG)
		notify_service_manager("WATCHDOG=1");
	else if (message.kind == CONTROL_PROBES)
		probe_grants_set(&supervisor->probe_grants, &message);
	else if (message.kind == CONTROL_HELPER)
		helpers_start(&supervisor->helpers, supervisor->config, message.number, message.pid,
		              fd);
}

static void handle_child_exit(struct supervisor *supervisor, pid_t *child, const char *name,
                              int status)
{
	/* Log only a death by signal: a child that exits with a failure has logged why. */
	if (WIFSIGNALED(status))
		log_error("the %s has died (%s), so emberd ends: start it again", name,
		          strsignal(WTERMSIG(status)));
	if (status != 0 || !supervisor->is_stopping)
		supervisor->exit_status = MAX(MAX(supervisor->exit_status, EXIT_FAILED),
		                              WIFEXITED(status) ? WEXITSTATUS(status) : 0);
	*child = 0;
	stop(supervisor);
}

static void reap(struct supervisor *supervisor)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid == supervisor->collector)
			handle_child_exit(supervisor, &supervisor->collector, "collector", status);
		else if (pid == supervisor->server)
			handle_child_exit(supervisor, &supervisor->server, "server", status);
		else
			helpers_reap(&supervisor->helpers, pid, status);
	}
}

static void take_signal(struct supervisor *supervisor)
{
	struct signalfd_siginfo received;

	if (read(supervisor->signal_fd, &received, sizeof(received)) != sizeof(received))
		return;
	if (received.ssi_signo == SIGCHLD)
		reap(supervisor);
	else if (received.ssi_signo == SIGHUP)
		supervisor->must_reload = true;
	else
		stop(supervisor);
}

/* Handles the timers that are due, and returns the milliseconds until the next, or -1. */
static int keep_time(struct supervisor *supervisor)
{
	int64_t now = monotonic_now();

	if (now >= supervisor->next_ping) {
		control_send(supervisor->control_fd, &(struct control_message){CONTROL_PING}, -1);
		supervisor->next_ping = now + watchdog_interval();
	}
	if (now >= supervisor->stop_deadline) {
		kill(supervisor->server, SIGKILL);
		supervisor->stop_deadline = NEVER;
	}
	int64_t next = helpers_enforce(&supervisor->helpers, now);
	next = MIN(next, MIN(supervisor->next_ping, supervisor->stop_deadline));
	return next == NEVER ? -1 : (next - now) / MILLISECOND + 1;
}

static void watch(struct supervisor *supervisor)
{
	while (supervisor->server) {
		struct pollfd sources[] = {{supervisor->signal_fd, POLLIN},
		                           {supervisor->probes_fd, POLLIN},
		                           {supervisor->control_fd, POLLIN},
		                           {supervisor->events_fd, POLLIN}};
		poll(sources, ARRAY_LENGTH(sources), keep_time(supervisor));
		/*
		 * A probe's grant must be read before the request that needs it. The grant is sent
		 * first and its socket is polled later, so serving control_fd first ensures that.
		 */
		if (sources[2].revents)
			take_control_message(supervisor);
		else if (sources[1].revents &&
		         uprobes_serve(supervisor->probes_fd, &supervisor->probe_grants) == -EPIPE)
			close(take_fd(&supervisor->probes_fd));
		if (sources[3].revents && perf_open_serve(supervisor->events_fd) == -EPIPE)
			close(take_fd(&supervisor->events_fd));
		if (sources[0].revents)
			take_signal(supervisor);
		if (supervisor->must_reload && supervisor->is_ready && !supervisor->offered &&
		    !supervisor->is_stopping)
			begin_reload(supervisor);
	}
}

/* A thread that waits for a stalled file system keeps its process from ending, even if killed. */
static bool has_ended_in_time(pid_t child, int *ret_status)
{
	int64_t deadline = monotonic_now() + EXIT_TIMEOUT;
	pid_t ended;

	while ((ended = waitpid(child, ret_status, WNOHANG)) == 0 && monotonic_now() < deadline)
		poll(NULL, 0, 5);
	return ended > 0;
}

/* Once the server is gone the collector has no more work. It may have died first. */
static void end_collector(struct supervisor *supervisor)
{
	struct pollfd gone = {supervisor->settings_fd, 0};
	bool is_ending = poll(&gone, 1, 100) > 0;
	int status;

	if (!supervisor->collector)
		return;
	if (!is_ending && kill(supervisor->collector, SIGKILL) < 0)
		return;
	if (has_ended_in_time(supervisor->collector, &status) && is_ending)
		handle_child_exit(supervisor, &supervisor->collector, "collector", status);
}

int supervise(const struct config_source *source, bool is_standalone, struct error *error)
{
	struct supervisor supervisor = {.source = source,
	                                .is_standalone = is_standalone,
	                                .helpers = {helper_table, HELPER_KIND_COUNT},
	                                .next_ping = NEVER,
	                                .stop_deadline = NEVER};
	struct local_socket local = {0};

	umask(022);
	/* No core dumps, in the children either: they hold tokens, keys and others' stacks. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	block_signals(&supervisor);
	TRY(config_load(source, NULL, &supervisor.config, error));
	ceiling_apply(supervisor.config);
	int status = start_children(&supervisor, &local, error);
	if (status == 0) {
		watch(&supervisor);
		end_collector(&supervisor);
	}
	local_socket_remove(&local);
	if (is_standalone)
		rmdir(dirname(supervisor.config->daemon.socket));
	probe_grants_deinit(&supervisor.probe_grants);
	config_destroy(supervisor.config);
	config_destroy(supervisor.offered);
	return status < 0 ? status : supervisor.exit_status;
}
