#include "http/reply.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/http_struct.h>
#include <zlib.h>

#include "base/error.h"
#include "base/gzip.h"
#include "base/text.h"

DEFINE_CLEANUP(struct evbuffer *, evbuffer_free)

static void add_headers(struct evhttp_request *request, const char *content_type, bool is_gzipped)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	if (content_type)
		evhttp_add_header(headers, "Content-Type", content_type);
	if (is_gzipped)
		evhttp_add_header(headers, "Content-Encoding", "gzip");
	if (!evhttp_find_header(headers, "Cache-Control"))
		evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
}

static void add_reply_headers(const struct reply *reply)
{
	add_headers(reply->request, reply->content_type, reply->is_gzipped);
	if (reply->warning[0])
		evhttp_add_header(evhttp_request_get_output_headers(reply->request),
		                  "Ember-Warning", reply->warning);
}

static void add_length(struct evhttp_request *request, size_t size)
{
	AUTO_FREE char *length = format_text("%zu", size);

	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Length", length);
}

static void wake_worker(struct reply *reply)
{
	pthread_mutex_lock(&reply->lock);
	reply->is_awaited = reply->is_writing = false;
	pthread_mutex_unlock(&reply->lock);
	pthread_cond_signal(&reply->part_sent);
}

static void on_part_written(struct evhttp_connection *connection, void *context)
{
	struct reply *reply = context;

	if (reply->is_writing)
		wake_worker(reply);
}

static void write_part(struct reply *reply)
{
	AUTO(evbuffer_free) struct evbuffer *part = evbuffer_new();

	evbuffer_add(part, reply->unsent.data, reply->unsent.size);
	evhttp_send_reply_chunk_with_cb(reply->request, part, on_part_written, reply);
}

static void on_part_ready(evutil_socket_t fd, short what, void *context)
{
	struct reply *reply = context;

	if (reply->is_abandoned)
		return;
	if (!reply->has_started) {
		add_reply_headers(reply);
		if (reply->length)
			add_length(reply->request, reply->length);
		evhttp_send_reply_start(reply->request, HTTP_OK, NULL);
	}
	reply->has_started = reply->is_writing = true;
	write_part(reply);
}

bool reply_send_part(void *context)
{
	struct reply *reply = context;

	pthread_mutex_lock(&reply->lock);
	reply->is_awaited = !reply->is_abandoned;
	pthread_mutex_unlock(&reply->lock);
	event_active(reply->part_ready, 0, 0);
	pthread_mutex_lock(&reply->lock);
	while (reply->is_awaited)
		pthread_cond_wait(&reply->part_sent, &reply->lock);
	pthread_mutex_unlock(&reply->lock);
	return !reply->is_abandoned;
}

void reply_abandon(struct reply *reply)
{
	reply->is_abandoned = true;
	wake_worker(reply);
}

void reply_init(struct reply *reply, struct event_base *loop, struct evhttp_request *request)
{
	*reply = (struct reply){.request = request,
	                        .part_ready = event_new(loop, -1, 0, on_part_ready, reply),
	                        .lock = PTHREAD_MUTEX_INITIALIZER,
	                        .part_sent = PTHREAD_COND_INITIALIZER};
}

static void discard(struct reply *reply)
{
	reply->has_failed = true;
	reply_close(reply);
	buffer_deinit(&reply->unsent);
}

void reply_deinit(struct reply *reply)
{
	discard(reply);
	event_free(reply->part_ready);
}

/* The last part is held back, so the client never has a complete body before reply_send(). */
static void stream_bytes(struct reply *reply, const char *bytes, size_t size)
{
	reply->has_failed |= reply->length && reply->size > reply->length;
	for (size_t taken; size > 0 && !reply->has_failed; bytes += taken, size -= taken) {
		if (reply->unsent.size == REPLY_PART_SIZE) {
			reply->has_failed = !reply->on_part(reply->context);
			reply->unsent.size = 0;
		}
		taken = MIN(size, REPLY_PART_SIZE - reply->unsent.size);
		buffer_append(&reply->unsent, bytes, taken);
	}
}

static ssize_t append(void *context, const char *bytes, size_t size)
{
	struct reply *reply = context;

	if (reply->has_failed || reply->is_abandoned)
		return 0;
	reply->size += size;
	if (reply->on_part && !reply->limit)
		stream_bytes(reply, bytes, size);
	else if (!reply->limit || reply->size <= reply->limit)
		buffer_append(&reply->unsent, bytes, size);
	return size;
}

void reply_stream_kept(struct reply *reply)
{
	AUTO_BUFFER struct buffer kept = reply->unsent;

	reply->unsent = (struct buffer){0};
	reply->length = kept.size;
	stream_bytes(reply, (char *)kept.data, kept.size);
}

FILE *reply_open(struct reply *reply, const char *content_type, bool is_binary)
{
	discard(reply);
	reply->has_failed = reply->has_started;
	reply->size = 0;
	reply->content_type = content_type;
	reply->is_gzipped = reply->wants_gzip && !is_binary;
	reply->stream = fopencookie(reply, "w", (cookie_io_functions_t){.write = append});
	if (!reply->stream)
		abort();
	if (reply->is_gzipped)
		reply->gzip = gzip_open(reply->stream, Z_BEST_SPEED);
	return reply->gzip ?: reply->stream;
}

void reply_set_json(struct reply *reply, const json_t *json)
{
	FILE *out = reply_open(reply, "application/json", false);

	json_dumpf(json, out, JSON_COMPACT | JSON_REAL_PRECISION(16));
	fputc('\n', out);
}

void reply_close(struct reply *reply)
{
	if (reply->gzip)
		fclose(TAKE(reply->gzip));
	if (reply->stream)
		fclose(TAKE(reply->stream));
}

bool reply_can_use_chunks(const struct reply *reply)
{
	return reply->request->major >= 1 && reply->request->minor >= 1;
}

static const char *status_text(int http_status)
{
	switch (http_status) {
	case 422:
		return "Unprocessable Content";
	case 429:
		return "Too Many Requests";
	case 431:
		return "Request Header Fields Too Large";
	default:
		return NULL; /* libevent knows the others. */
	}
}

static void send_whole(struct evhttp_request *request, int http_status, const void *body,
                       size_t size)
{
	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
		add_length(request, size);
		if (size)
			evbuffer_add(evhttp_request_get_output_buffer(request), body, size);
	}
	evhttp_send_reply(request, http_status, status_text(http_status), NULL);
}

void reply_send(struct reply *reply)
{
	reply_close(reply);
	if (!reply->has_started) {
		add_reply_headers(reply);
		send_whole(reply->request, HTTP_OK, reply->unsent.data, reply->unsent.size);
	} else if (reply->has_failed || (reply->length && reply->size != reply->length)) {
		reply_fail(reply, HTTP_INTERNAL, "");
	} else {
		write_part(reply);
		evhttp_send_reply_end(reply->request);
	}
}

void reply_fail(struct reply *reply, int http_status, const char *message)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(reply->request);

	if (!reply->has_started)
		reply_refuse(reply->request, http_status, message);
	else if (connection)
		evhttp_connection_free(connection);
	else
		evhttp_send_reply_end(reply->request);
}

void reply_refuse(struct evhttp_request *request, int http_status, const char *message)
{
	char clean[sizeof(struct error)];

	text_clean(clean, sizeof(clean), message, strlen(message));
	AUTO_FREE char *line = format_text("%s\n", clean);
	add_headers(request, "text/plain; charset=utf-8", false);
	/* pprof shows the message only with this. */
	evhttp_add_header(evhttp_request_get_output_headers(request), "X-Go-Pprof", "1");
	send_whole(request, http_status, line, strlen(line));
}

int http_status_of(int status)
{
	static const struct {
		int status, http_status;
	} table[] = {{-EINVAL, 400}, {-EPERM, 403},   {-ENOENT, 404}, {-ERANGE, 422},
	             {-E2BIG, 422},  {-ENOTSUP, 422}, {-EBUSY, 429},  {-EAGAIN, 503}};

	for (size_t i = 0; i < ARRAY_LENGTH(table); i++)
		if (table[i].status == status)
			return table[i].http_status;
	return 500;
}
