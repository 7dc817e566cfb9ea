#include "http/request.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <sys/queue.h>

#include "base/text.h"

size_t request_head_size(struct evhttp_request *request)
{
	size_t size = strlen("GET  HTTP/1.1\r\n") + strlen(evhttp_request_get_uri(request));
	const struct evkeyval *header;

	TAILQ_FOREACH(header, evhttp_request_get_input_headers(request), next)
		size += strlen(header->key) + strlen(header->value) + strlen(": \r\n");
	return size;
}

const char *request_header(struct evhttp_request *request, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(request), name) ?: "";
}

bool request_accepts_gzip(struct evhttp_request *request)
{
	const char *gzip = strcasestr(request_header(request, "Accept-Encoding"), "gzip");

	if (!gzip)
		return false;
	const char *rest = gzip + strlen("gzip");
	rest += strspn(rest, "; ");
	return !text_starts_with(rest, "q=") || strtod(rest + strlen("q="), NULL) > 0;
}

bool request_path_matches(struct evhttp_request *request, const char *pattern, char **wildcard)
{
	const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
	const char *path = uri ? evhttp_uri_get_path(uri) ?: "" : "";
	size_t fixed = strcspn(pattern, "*");

	if (!pattern[fixed] || strncmp(pattern, path, fixed) != 0)
		return !pattern[fixed] && text_equal(pattern, path);
	int length = strcspn(path + fixed, "/");
	if (length == 0 || !text_equal(pattern + fixed + 1, path + fixed + length))
		return false;
	*wildcard = format_text("%.*s", length, path + fixed);
	return true;
}

static int unknown_parameter(const char *name, const struct option_use *uses, struct error *error)
{
	const char *separator = "";

	fail(error, 0, "unknown parameter '%.64s': this route takes %s", name,
	     uses->group ? "" : "none");
	for (; uses->group; uses++) {
		for (const struct option_spec *spec = uses->group->specs; spec->name; spec++) {
			fail(error, 0, "%s%s%s", error->message, separator, spec->name);
			separator = ", ";
		}
	}
	return -EINVAL;
}

static int read_parameter(char *pair, const struct option_use *uses, void *options,
                          struct error *error)
{
	AUTO_FREE char *name = evhttp_uridecode(strsep(&pair, "="), true, NULL);
	size_t size;
	AUTO_FREE char *value = evhttp_uridecode(pair ?: "", true, &size);
	const struct option_use *use;
	const struct option_spec *spec = option_uses_find(uses, name, &use);

	if (!spec)
		return unknown_parameter(name, uses, error);
	if (strlen(value) != size || (!size && spec->argument))
		return fail(error, -EINVAL, "%s needs a value: write %s=%s", spec->name, spec->name,
		            spec->argument ?: "true");
	if (option_set(spec, (char *)options + use->offset, size ? value : "true", error) < 0)
		return fail(error, -EINVAL, "%s: %s", spec->name, error->message);
	return 0;
}

int query_read_parameters(char *query, const struct option_use *uses, void *options,
                          struct error *error)
{
	for (char *pair; (pair = strsep(&query, "&"));)
		if (*pair)
			TRY(read_parameter(pair, uses, options, error));
	return 0;
}

int request_read_parameters(struct evhttp_request *request, const struct option_use *uses,
                            void *options, struct error *error)
{
	struct evbuffer *body = evhttp_request_get_input_buffer(request);
	int body_size = evbuffer_get_length(body);
	AUTO_FREE char *query = format_text(
		"%s&%.*s", evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)) ?: "",
		body_size, body_size ? (char *)evbuffer_pullup(body, -1) : "");

	return query_read_parameters(query, uses, options, error);
}
