#include "server/reply.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <zlib.h>

#include "base/text.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

void reply_deinit(struct reply *reply)
{
	if (reply->stream)
		fclose(reply->stream);
	free(reply->bytes);
	*reply = (struct reply){.limit = reply->limit};
}

static ssize_t append(void *context, const char *bytes, size_t size)
{
	struct reply *reply = context;

	if (!reply->limit || reply->size + size <= reply->limit) {
		RESERVE(reply->bytes, reply->capacity, reply->size + size);
		memcpy(reply->bytes + reply->size, bytes, size);
	}
	reply->size += size;
	return size;
}

double reply_fullness(struct reply *reply)
{
	if (reply->stream)
		fflush(reply->stream);
	return reply->limit ? (double)reply->size / reply->limit : 0;
}

FILE *reply_open(struct reply *reply, const char *content_type, bool is_binary)
{
	reply_deinit(reply);
	reply->content_type = content_type;
	reply->is_binary = is_binary;
	reply->stream = fopencookie(reply, "w", (cookie_io_functions_t){.write = append});
	if (!reply->stream)
		abort();
	return reply->stream;
}

void reply_set_json(struct reply *reply, const json_t *json)
{
	json_dumpf(json, reply_open(reply, "application/json", false),
	           JSON_COMPACT | JSON_REAL_PRECISION(16));
	fputc('\n', reply->stream);
}

static void compress_reply(struct reply *reply)
{
	z_stream stream = {.next_in = (uint8_t *)reply->bytes, .avail_in = reply->size};

	if (reply->size > INT32_MAX ||
	    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		return;
	stream.avail_out = deflateBound(&stream, reply->size);
	char *packed = allocate(stream.avail_out, 1);
	stream.next_out = (uint8_t *)packed;
	deflate(&stream, Z_FINISH);
	free(reply->bytes);
	reply->size = stream.total_out;
	reply->bytes = reallocate(packed, reply->size, 1);
	reply->is_gzipped = true;
	deflateEnd(&stream);
}

void reply_close(struct reply *reply, bool gzip)
{
	if (!reply->stream)
		return;
	fclose(TAKE(reply->stream));
	if (gzip && !reply->is_binary)
		compress_reply(reply);
}

static void on_sent(const void *bytes, size_t size, void *listener)
{
	((struct listener *)listener)->unsent_bytes -= size;
	free((void *)bytes);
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

void reply_send(struct reply *reply, struct listener *listener, struct evhttp_request *request,
                int http_status)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	if (reply->content_type)
		evhttp_add_header(headers, "Content-Type", reply->content_type);
	if (reply->is_gzipped)
		evhttp_add_header(headers, "Content-Encoding", "gzip");
	evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	if (reply->size && evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
		listener->unsent_bytes += reply->size;
		evbuffer_add_reference(evhttp_request_get_output_buffer(request),
		                       TAKE(reply->bytes), reply->size, on_sent, listener);
	}
	evhttp_send_reply(request, http_status, status_text(http_status), NULL);
}

void reply_refuse(struct listener *listener, struct evhttp_request *request, int http_status,
                  const char *message)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	struct reply reply = {0};
	char clean[sizeof(struct error)];

	text_clean(clean, sizeof(clean), message, strlen(message));
	fprintf(reply_open(&reply, "text/plain; charset=utf-8", false), "%s\n", clean);
	reply_close(&reply, false);
	/* pprof shows the message only with this. */
	evhttp_add_header(headers, "X-Go-Pprof", "1");
	reply_send(&reply, listener, request, http_status);
	reply_deinit(&reply);
}
