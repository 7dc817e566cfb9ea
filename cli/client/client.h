/*
 * The client sends each request to one daemon, or to several in parallel, over a local socket, TCP
 * or ssh. Each host keeps its latest answer or error.
 */
#pragma once

#include <jansson.h>

#include "client/tunnel.h"
#include "profile/profile.h"

DEFINE_CLEANUP(json_t *, json_decref)

struct client_options {
	char *socket;
	struct text_list hosts;
	char *hosts_file, *token_file, *ca_file, *cert_file, *key_file;
	int64_t timeout;
};

extern const struct option_group client_options_group;

enum transport {
	TRANSPORT_SOCKET,
	TRANSPORT_TCP,
	TRANSPORT_SSH,
};

struct host {
	char *name; /* Unique among the hosts. */
	enum transport transport;
	char *address; /* The socket's path, the URL before the route, or ssh's destination. */
	char *remote_socket; /* For ssh; NULL for the default. */
	struct tunnel tunnel;
	char *path; /* For a request that has no path of its own. */

	/* The latest answer. The next request frees these fields, unless they were taken. */
	int status; /* 0, or -errno with `error` */
	struct error error;
	long http_status; /* 0 if no answer came. */
	char *content_type;
	struct buffer body;
	json_t *json;
	struct profile *profile;
};

struct client {
	const struct client_options *options;
	VECTOR(struct host) hosts;
	bool several; /* More than one host, or a file of them. */
	bool some_failed; /* Makes the exit status 3. */
	char *token;
	void *multi;
};

/* With only `path` set, this is a plain GET. */
struct request {
	const char *path; /* May hold a query of its own. NULL for each host's `path`. */
	struct buffer query;
	int64_t wait; /* How long the daemon is meant to take; comes on top of --timeout. */
	/* If set, the body of a 2xx answer is streamed to the FILE that this returns. */
	FILE *(*open_body)(void *context, const char *content_type);
	void *context;
	bool post;
	bool sums_addresses; /* Sent as a header, since older daemons refuse unknown parameters. */
	bool retry_failed; /* Otherwise a host that failed once is left out from then on. */
	/* Over TCP, use a short timeout, and do not count it as a failure if it expires. */
	bool may_time_out;
};

void request_deinit(struct request *request);
#define AUTO_REQUEST __attribute__((cleanup(request_deinit)))

void request_add(struct request *request, const char *name, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Adds from= and to=, exact to the nanosecond. */
void request_add_span(struct request *request, struct span span);

/* Fills `hosts` from the options and the environment. The calls below do so when needed. */
int client_open(struct client *client, struct error *error);
/* An alternative to client_open: makes this local socket the host. */
int client_add_socket(struct client *client, const char *path, struct error *error);
void client_deinit(struct client *client);

/*
 * These ask all hosts in parallel, and leave each one's answer in its `body`, `json` or `profile`.
 * They fail only if no host answered. Otherwise each failed host is named on stderr.
 */
int client_fetch(struct client *client, const struct request *request, struct error *error);
int client_fetch_json(struct client *client, const struct request *request, struct error *error);
int client_fetch_profiles(struct client *client, struct request *request, struct error *error);

/* Takes ownership of the hosts' profiles, and merges them. */
int client_merge_profiles(struct client *client, struct profile **ret, struct error *error);
/* client_fetch_profiles, then client_merge_profiles. */
int client_fetch_profile(struct client *client, struct request *request, struct profile **ret,
                         struct error *error);

/*
 * Calls `print` for each host that answered, under the host's name if there are several. `as_json`
 * prints the answer itself instead, or for several hosts an array of them, each with "host".
 */
void client_print(const struct client *client, bool as_json,
                  void (*print)(json_t *json, void *context), void *context);
