/* An answer, from its making to its last byte on the wire. */
#pragma once

#include <jansson.h>

#include "server/listener.h"

struct evhttp_request;

/* Starts zeroed. */
struct reply {
	FILE *stream;
	char *bytes;
	size_t size, capacity;
	size_t limit; /* If not 0, bytes past it are counted in `size`, but not kept. */
	const char *content_type;
	bool is_binary, is_gzipped;
};

void reply_deinit(struct reply *reply);

/* Starts the answer afresh. Any thread may call these three. */
FILE *reply_open(struct reply *reply, const char *content_type, bool is_binary);
void reply_set_json(struct reply *reply, const json_t *json);
void reply_close(struct reply *reply, bool gzip);

/* How many times its limit the answer has come to: over 1 if it was cut. */
double reply_fullness(struct reply *reply);

/* These end the request. */
void reply_send(struct reply *reply, struct listener *listener, struct evhttp_request *request,
                int http_status);
void reply_refuse(struct listener *listener, struct evhttp_request *request, int http_status,
                  const char *message);
