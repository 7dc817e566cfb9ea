#include "client/client.h"

#include <curl/curl.h>
#include <stdarg.h>
#include <string.h>

#include "base/log.h"
#include "client/transfer.h"
#include "profile/encoding.h"
#include "profile/merge.h"
#include "profile/range.h"

void request_deinit(struct request *request)
{
	buffer_deinit(&request->query);
}

void request_add(struct request *request, const char *name, const char *format, ...)
{
	AUTO_FREE char *value = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&value, format, arguments) < 0)
		abort();
	va_end(arguments);
	char *escaped = curl_easy_escape(NULL, value, 0);
	AUTO_FREE char *pair =
		format_text("%s%s=%s", request->query.size ? "&" : "", name, escaped);
	curl_free(escaped);
	buffer_append(&request->query, pair, strlen(pair));
}

void request_add_span(struct request *request, struct span span)
{
	request_add(request, "from", "%s", format_unix_time(span.start).text);
	request_add(request, "to", "%s", format_unix_time(span.end).text);
}

static void forget_answer(struct host *host)
{
	host->http_status = 0;
	free(TAKE(host->content_type));
	buffer_deinit(&host->body);
	json_decref(TAKE(host->json));
	profile_destroy(TAKE(host->profile));
}

void client_deinit(struct client *client)
{
	if (client->multi)
		curl_multi_cleanup(client->multi);
	for (size_t i = 0; i < client->hosts.count; i++) {
		struct host *host = &client->hosts.items[i];
		tunnel_deinit(&host->tunnel);
		forget_answer(host);
		free(host->name);
		free(host->address);
		free(host->remote_socket);
		free(host->path);
	}
	free(client->hosts.items);
	free(client->token);
}

static int read_json(struct host *host)
{
	host->json = json_loadb(buffer_text(&host->body), host->body.size, 0, NULL);
	if (!host->json)
		return fail(&host->error, -EBADMSG,
		            "%s did not answer with JSON: check that it is emberd", host->address);
	return 0;
}

static int read_profile(struct host *host)
{
	if (!profile_is_encoded(host->body.data, host->body.size))
		return fail(&host->error, -EBADMSG,
		            "%s did not answer with a profile: check that it is emberd",
		            host->address);
	TRY(profile_decode(host->body.data, host->body.size, &host->profile, &host->error));
	buffer_deinit(&host->body);
	/* Label by the name that the user gave: hosts' own names may not be unique. */
	if (host->transport != TRANSPORT_SOCKET)
		profile_relabel(host->profile, LABEL_HOST, host->name);
	return 0;
}

static int fetch(struct client *client, const struct request *request,
                 int (*read_answer)(struct host *host), struct error *error)
{
	TRY(client_open(client, error));

	AUTO_FREE bool *had_failed = allocate(client->hosts.count, sizeof(*had_failed));
	size_t answers = 0;
	size_t misuses = 0;
	for (size_t i = 0; i < client->hosts.count; i++) {
		struct host *host = &client->hosts.items[i];
		forget_answer(host);
		had_failed[i] = host->status < 0;
		if (request->retry_failed)
			host->status = 0;
	}
	transfer_all(client, request);
	for (size_t i = 0; i < client->hosts.count; i++) {
		struct host *host = &client->hosts.items[i];
		if (host->status == 0 && host->http_status && read_answer)
			host->status = read_answer(host);
		answers += host->status == 0;
		misuses += host->status == -EINVAL;
		if (host->status < 0 && client->hosts.count > 1 && !had_failed[i]) {
			log_error("%s: %s", host->name, host->error.message);
			client->some_failed = true;
		}
	}
	if (answers)
		return 0;
	if (client->hosts.count == 1)
		return fail(error, client->hosts.items->status, "%s",
		            client->hosts.items->error.message);
	return fail(error, misuses == client->hosts.count ? -EINVAL : -EIO, "all %zu hosts failed",
	            client->hosts.count);
}

int client_fetch(struct client *client, const struct request *request, struct error *error)
{
	return fetch(client, request, NULL, error);
}

int client_fetch_json(struct client *client, const struct request *request, struct error *error)
{
	return fetch(client, request, read_json, error);
}

int client_fetch_profiles(struct client *client, struct request *request, struct error *error)
{
	size_t size = request->query.size;

	request_add(request, "format", "ember");
	int status = fetch(client, request, read_profile, error);
	request->query.size = size;
	return status;
}

int client_merge_profiles(struct client *client, struct profile **ret, struct error *error)
{
	AUTO(profile_destroy) struct profile *merged = NULL;

	for (size_t i = 0; i < client->hosts.count; i++) {
		AUTO(profile_destroy) struct profile *one = TAKE(client->hosts.items[i].profile);
		if (one && merged)
			TRY(profile_merge(merged, one, error));
		else if (one)
			merged = TAKE(one);
	}
	*ret = TAKE(merged);
	return 0;
}

int client_fetch_profile(struct client *client, struct request *request, struct profile **ret,
                         struct error *error)
{
	TRY(client_fetch_profiles(client, request, error));
	return client_merge_profiles(client, ret, error);
}

static json_t *named_answer(const struct host *host)
{
	json_t *answer = json_pack("{s:s}", "host", host->name);

	if (host->status < 0)
		json_object_set_new(answer, "error", json_string(host->error.message));
	else if (json_object_update_missing(answer, host->json) < 0)
		json_object_set(answer, "answer", host->json);
	return answer;
}

static void print_json(const struct client *client)
{
	AUTO(json_decref) json_t *all = json_array();

	for (size_t i = 0; client->several && i < client->hosts.count; i++)
		json_array_append_new(all, named_answer(&client->hosts.items[i]));
	json_dumpf(client->several ? all : client->hosts.items->json, stdout,
	           JSON_INDENT(2) | JSON_REAL_PRECISION(16));
	putchar('\n');
}

void client_print(const struct client *client, bool as_json,
                  void (*print)(json_t *json, void *context), void *context)
{
	const char *gap = "";

	if (as_json)
		return print_json(client);
	for (size_t i = 0; i < client->hosts.count; i++) {
		const struct host *host = &client->hosts.items[i];
		if (!host->json)
			continue;
		if (client->several)
			printf("%s%s:\n", gap, host->name);
		print(host->json, context);
		gap = "\n";
	}
}
