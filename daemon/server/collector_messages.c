#include "server/collector_messages.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>

#include "base/log.h"
#include "base/text.h"
#include "profile/encoding.h"
#include "profile/merge.h"
#include "server/captures.h"
#include "server/containers.h"
#include "server/map_requests.h"

#define MAX_HOLD SECOND

static int take_status(struct collector_link *link, const void *bytes, size_t size,
                       struct error *error)
{
	struct feed_status *status = &link->status;

	if (size != sizeof(*status))
		return fail(error, -EBADMSG, "a status of %zu bytes", size);
	memcpy(status, bytes, size);
	status->sampler[sizeof(status->sampler) - 1] = '\0';
	status->sampler_reason[sizeof(status->sampler_reason) - 1] = '\0';
	if (link->on_sampling)
		TAKE(link->on_sampling)(link->server);
	return 0;
}

static void keep_maps_fresh(struct server *server, const struct profile *batch)
{
	int64_t interval = server->settings->map_interval;

	if (!interval)
		return;
	map_requests_observe(server->map_requests, batch);
	if (map_requests_are_due(server->map_requests, interval))
		map_requests_ask(server->map_requests);
}

static void pass_rows_on(struct collector_link *link, unsigned stream)
{
	struct server *server = link->server;

	containers_label(server->containers, link->mirror, false);
	if (stream == STREAM_WALL_HISTORY) {
		wall_history_take_rows(server, link->mirror);
	} else if (CAPTURE_STREAMS & 1U << stream) {
		captures_take_rows(server->captures, stream, link->mirror);
	} else {
		if (link->mirror->info.type == PROFILE_CPU && link->mirror->rows.count)
			quality_add(&link->quality, link->mirror);
		if (server->history)
			history_add_more(server->history, link->mirror, link->epoch);
		if (stream == STREAM_HISTORY)
			keep_maps_fresh(server, link->mirror);
	}
	containers_unlabel(server->containers, link->mirror);
}

static bool is_holding(const struct collector_link *link)
{
	return evtimer_pending(link->hold, NULL);
}

static int take_rows(struct collector_link *link, unsigned stream, const void *bytes, size_t size,
                     struct error *error)
{
	int64_t now = monotonic_now();

	TRY(profile_decode_additions(link->mirror, bytes, size, error));
	/* Consecutive holds share one deadline, so no message is delayed by more than MAX_HOLD. */
	if (containers_look_up(link->server->containers, link->mirror) &&
	    (link->hold_deadline = link->hold_deadline ?: now + MAX_HOLD) > now) {
		link->held_stream = stream;
		timer_start(link->hold, link->hold_deadline - now);
	} else {
		pass_rows_on(link, stream);
	}
	return 0;
}

static int take_names(struct collector_link *link, const void *bytes, size_t size,
                      struct error *error)
{
	AUTO(profile_destroy) struct profile *names = NULL;
	uint32_t known = link->mirror->strings.count;

	TRY(profile_decode(bytes, size, &names, error));
	/* The ids of the two dictionaries stay equal only if this adds no string. */
	profile_amend(link->mirror, names);
	if (link->mirror->strings.count != known)
		return fail(error, -EBADMSG, "late names that no rows have brought");
	if (link->server->history)
		history_amend(link->server->history, names);
	captures_amend(link->server->captures, names);
	return 0;
}

static void take_reset(struct collector_link *link)
{
	containers_label(link->server->containers, link->mirror, true);
	captures_keep_near_names(link->server->captures, link->mirror);
	containers_unlabel(link->server->containers, link->mirror);
	profile_destroy(link->mirror);
	link->mirror = profile_create(PROFILE_CPU);
	link->epoch++;
	captures_forget_dictionary(link->server->captures);
}

static void take_started(struct server *server, unsigned stream)
{
	if (stream == STREAM_WALL_HISTORY)
		wall_history_take_started(server);
	else
		captures_take_started(server->captures, stream);
}

static void take_ended(struct server *server, unsigned stream, const struct error *refusal)
{
	/* Name all containers, since a capture that matched nothing suggests similar names. */
	containers_label(server->containers, server->link->mirror, true);
	if (stream == STREAM_WALL_HISTORY)
		wall_history_take_ended(server, refusal);
	else
		captures_take_ended(server->captures, stream, refusal);
	containers_unlabel(server->containers, server->link->mirror);
}

static int take_message(struct collector_link *link, struct feed_header header, const char *bytes,
                        struct error *error)
{
	struct error reason;

	switch (header.kind) {
	case FEED_STATUS:
		return take_status(link, bytes, header.size, error);
	case FEED_ROWS:
		return take_rows(link, header.stream, bytes, header.size, error);
	case FEED_NAMES:
		return take_names(link, bytes, header.size, error);
	case FEED_RESET:
		take_reset(link);
		return 0;
	case FEED_FLUSHED:
		collector_link_take_flushed(link, header.serial);
		return 0;
	case FEED_STARTED:
		take_started(link->server, header.stream);
		return 0;
	case FEED_REFUSED:
		fail(&reason, 0, "%.*s", (int)header.size, bytes);
		take_ended(link->server, header.stream, &reason);
		return 0;
	case FEED_SCALINGS:
		captures_take_scalings(link->server->captures, header.stream, bytes, header.size);
		return 0;
	case FEED_STOPPED:
		take_ended(link->server, header.stream, NULL);
		return 0;
	default:
		return fail(error, -EBADMSG, "a message of kind %u", header.kind);
	}
}

static int take_messages(struct collector_link *link, struct evbuffer *input, struct error *error)
{
	struct feed_header header;

	while (!is_holding(link) &&
	       evbuffer_copyout(input, &header, sizeof(header)) == sizeof(header)) {
		size_t size = sizeof(header) + header.size;
		if (header.size > FEED_MAX_MESSAGE || header.stream >= STREAM_COUNT)
			return fail(error, -EBADMSG, "a header that is out of range");
		if (evbuffer_get_length(input) < size)
			break;
		const char *message = (const char *)evbuffer_pullup(input, size);
		TRY(take_message(link, header, message + sizeof(header), error));
		evbuffer_drain(input, size);
	}
	if (!is_holding(link))
		link->hold_deadline = 0;
	return 0;
}

static void on_readable(struct bufferevent *feed, void *context)
{
	struct collector_link *link = context;
	struct error error;

	if (take_messages(link, bufferevent_get_input(feed), &error) < 0) {
		log_error("the collector sent something unusable (%s): please report this as a bug",
		          error.message);
		event_base_loopbreak(link->server->loop);
	}
}

static void release(struct collector_link *link)
{
	evtimer_del(link->hold);
	pass_rows_on(link, link->held_stream);
	on_readable(link->feed, link);
}

static void on_hold_over(evutil_socket_t fd, short what, void *link)
{
	release(link);
}

static void on_container_news(struct server *server, bool has_changed)
{
	struct collector_link *link = server->link;

	if (has_changed)
		captures_forget_dictionary(server->captures);
	if (is_holding(link) && !containers_look_up(server->containers, link->mirror))
		release(link);
}

static void on_closed(struct bufferevent *feed, short what, void *context)
{
	struct collector_link *link = context;

	/* After a failed write there may still be rows to read. This is called again at EOF. */
	if (!(what & BEV_EVENT_READING))
		return;
	while (is_holding(link))
		release(link);
	event_base_loopbreak(link->server->loop);
}

struct collector_link *collector_messages_listen(struct server *server, int fd,
                                                 void (*on_sampling)(struct server *server))
{
	struct collector_link *link = NEW(struct collector_link);

	evutil_make_socket_nonblocking(fd);
	link->server = server;
	link->on_sampling = on_sampling;
	link->mirror = profile_create(PROFILE_CPU);
	link->hold = evtimer_new(server->loop, on_hold_over, link);
	server->containers = containers_create(server, on_container_news);
	link->feed = bufferevent_socket_new(server->loop, fd, BEV_OPT_CLOSE_ON_FREE);
	bufferevent_setcb(link->feed, on_readable, NULL, on_closed, link);
	bufferevent_enable(link->feed, EV_READ);
	return link;
}
