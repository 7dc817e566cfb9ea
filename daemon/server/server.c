#include "server/server.h"

#include <event2/thread.h>
#include <malloc.h>

#include "base/host_name.h"
#include "base/log.h"
#include "ember/control.h"
#include "ember/exit_status.h"
#include "http/access.h"
#include "server/captures.h"
#include "server/collector_messages.h"
#include "server/history_folder.h"
#include "server/late_names.h"
#include "server/listener.h"
#include "server/map_requests.h"
#include "server/route.h"

/* How long a stuck collector may keep the history from being saved. */
#define FINISH_TIMEOUT (10 * SECOND)

struct process_state {
	struct server server;
	struct event *control;
	struct server_settings *incoming;
	int incoming_status;
	struct error incoming_error;
	struct flush_wait ping;
	struct destinations destinations; /* Until the senders take them. */
};

static void tell_supervisor(const struct server *server, enum control_kind kind)
{
	control_send(server->control_fd, &(struct control_message){kind}, -1);
}

static int apply_settings(struct process_state *state, struct error *error)
{
	struct server *server = &state->server;
	AUTO(server_settings_destroy) struct server_settings *settings = TAKE(state->incoming);
	int status = state->incoming_status;
	struct access *access;

	state->incoming = server_settings_create();
	state->incoming_status = 0;
	if (status < 0)
		return fail(error, status, "%s", state->incoming_error.message);
	TRY(destinations_create(settings->exports, server->system.nodename, &state->destinations,
	                        error));
	TRY(access_create(&settings->remote, &access, error));
	access_destroy(server->access);
	server->access = access;
	server_settings_destroy(server->settings);
	server->settings = TAKE(settings);
	if (server->history)
		history_configure(server->history, &server->settings->history);
	if (server->link)
		wall_history_configure(server);
	if (server->history)
		senders_configure(&server->senders, server->history, &state->destinations);
	return 0;
}

/* Reads a control message, and stores it if it is a setting. Returns its kind, or -errno at EOF. */
static int receive_control(struct process_state *state)
{
	struct control_message message;
	AUTO_CLOSE int fd = -1;

	TRY(control_receive(state->server.control_fd, &message, &fd));
	if (message.kind == CONTROL_SETTING && state->incoming_status == 0)
		state->incoming_status =
			server_settings_set(state->incoming, message.number, message.name,
		                            message.key, message.text, fd, &state->incoming_error);
	return message.kind;
}

static void reload(struct process_state *state)
{
	struct error error;
	int status = apply_settings(state, &error);

	if (status < 0)
		log_error("%s; the old settings stay in force", error.message);
	tell_supervisor(&state->server, status < 0 ? CONTROL_REJECTED : CONTROL_APPLIED);
}

static void answer_ping(void *server)
{
	tell_supervisor(server, CONTROL_PONG);
}

static void on_control(evutil_socket_t fd, short what, void *context)
{
	struct process_state *state = context;
	struct server *server = &state->server;
	int kind = receive_control(state);

	if (kind == CONTROL_APPLY) {
		reload(state);
	} else if (kind == CONTROL_PING) {
		collector_link_flush(server->link, &state->ping, answer_ping, server);
	} else if (kind < 0) {
		event_del(state->control);
		collector_link_send(server->link, FEED_FINISH, STREAM_HISTORY, NULL, 0);
		event_base_loopexit(server->loop, &(struct timeval){FINISH_TIMEOUT / SECOND});
	}
}

static void on_sampling(struct server *server)
{
	wall_history_configure(server);
	listener_set_accepting(server->local, true);
	if (server->tcp)
		listener_set_accepting(server->tcp, true);
	tell_supervisor(server, CONTROL_READY);
}

/* libevent would log each client's mistakes. */
static void log_libevent(int severity, const char *message)
{
	if (severity == EVENT_LOG_ERR)
		log_error("libevent: %s", message);
}

static int set_up(struct process_state *state, const struct server_start *start,
                  struct error *error)
{
	struct server *server = &state->server;
	int kind;

	while ((kind = receive_control(state)) != CONTROL_APPLY)
		if (kind < 0)
			return fail(error, kind, "the supervisor has gone");
	TRY(apply_settings(state, error));
	if (start->history_fd >= 0)
		TRY(history_open(".", &server->settings->history, &server->history, error));
	event_set_log_callback(log_libevent);
	evthread_use_pthreads();
	if (server->history) {
		history_follow_clock(server->history, wall_now);
		history_follow_folder(server->history,
		                      history_folder_watch(start->history_fd, server->control_fd));
		senders_configure(&server->senders, server->history, &state->destinations);
	}
	server->loop = event_base_new();
	server->map_workers = (struct workers){server->loop, 1};
	server->map_requests = map_requests_create(server, RUNTIMES_ASKED_PERIODICALLY, NULL);
	server->late_names = late_names_create(server->control_fd);
	server->captures = captures_create(server);
	server->link = collector_messages_listen(server, start->feed_fd, on_sampling);
	server->local = listener_create(server, &start->local_fd, 1, false);
	if (start->tcp_count)
		server->tcp = listener_create(server, start->tcp_fds, start->tcp_count, true);
	state->control = event_new(server->loop, server->control_fd, EV_READ | EV_PERSIST,
	                           on_control, state);
	event_add(state->control, NULL);
	return 0;
}

int server_run(const struct server_start *start)
{
	struct process_state state = {
		.server = {.control_fd = start->control_fd,
	                   .started = monotonic_now(),
	                   .routes = routes,
	                   .usage = start->usage},
		.incoming = server_settings_create(),
	};
	struct server *server = &state.server;
	struct error error;

	/* Otherwise each query's thread leaves an arena, and each large answer a larger heap. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 256 * KIB);
	/* Otherwise every save would return its scratch memory, and fault it in again. */
	mallopt(M_TRIM_THRESHOLD, MIB);
	server->system = host_system();
	int status = set_up(&state, start, &error);
	if (status < 0) {
		log_error("%s", error.message);
		return status == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
	}
	event_base_dispatch(server->loop);
	late_names_stop(server->late_names);
	bool is_idle = listener_stop(server->local);
	if (server->tcp)
		is_idle &= listener_stop(server->tcp);
	workers_wait(&server->map_workers, INT64_MAX);
	/* A query cannot be interrupted, so the history is saved and left open for it. */
	if (!is_idle) {
		if (server->history)
			history_settle(server->history);
		return EXIT_DONE;
	}
	senders_deinit(&server->senders);
	history_close(server->history);
	return EXIT_DONE;
}
