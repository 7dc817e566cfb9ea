#include "export/destination.h"

#include <ctype.h>
#include <openssl/err.h>

#include "base/host_name.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/tls_client.h"
#include "export/exporter.h"
#include "export/proxy.h"
#include "options/tls_files.h"

#define MAX_TENANT 150
#define MAX_LABEL_NAME 1024
#define MAX_LABEL_VALUE 2048

static int read_url(struct destination *destination, const char *url, struct error *error)
{
	/* The URL is not repeated, since it may hold a password. */
	if (!endpoint_parse(&destination->backend, url))
		return fail(error, -EINVAL, "url in [%s] is not usable: write it like %s",
		            destination->section, destination->exporter->example_url);
	if (destination->backend.credentials)
		return fail(error, -EINVAL,
		            "url in [%s] holds a user: give username and password_file instead",
		            destination->section);

	const char *path = destination->backend.path;
	const char *route = destination->exporter->route;
	int prefix = strlen(path) -
	             (text_ends_with(path, route) ? strlen(route) : text_ends_with(path, "/"));
	destination->url = copy_text(url);
	destination->path = format_text("%.*s%s", prefix, path, route);
	if (destination->backend.is_secure &&
	    !(destination->tls = SSL_CTX_new(TLS_client_method())))
		return fail(error, -EIO, "OpenSSL does not start: check its configuration");
	return 0;
}

static int set_up_tls(struct destination *destination, const struct export_settings *settings,
                      struct error *error)
{
	if (!settings->certificate.path != !settings->key.path)
		return fail(error, -EINVAL,
		            "[%s] has only one of cert_file and key_file: give both",
		            destination->section);
	if (!destination->tls && (settings->authorities.path || settings->certificate.path))
		return fail(error, -EINVAL,
		            "[%s] names a certificate, but its url is http://: write https://",
		            destination->section);
	if (!destination->tls)
		return 0;
	if (!tls_expect_host(destination->tls, destination->backend.host))
		return fail(error, -EINVAL,
		            "the host of url in [%s] is no name or address: correct it",
		            destination->section);
	if (settings->certificate.text && settings->key.text)
		TRY(tls_use_identity(destination->tls, &settings->certificate, &settings->key,
		                     error));
	if (settings->authorities.text)
		return tls_trust(destination->tls, &settings->authorities, error);
	SSL_CTX_set_default_verify_paths(destination->tls);
	return 0;
}

static void add_header(struct destination *destination, const char *name, const char *value)
{
	VECTOR_PUSH(destination->headers, (struct key_value){copy_text(name), copy_text(value)});
}

static int check_secrecy(const struct destination *destination,
                         const struct export_settings *settings, struct error *error)
{
	bool has_secret = settings->token.text || settings->password.text || settings->headers.text;
	bool stays_here = host_is_loopback(destination->backend.host) &&
	                  (!destination->proxy.host || host_is_loopback(destination->proxy.host));

	if (has_secret && !destination->tls && !stays_here && !settings->allow_plain_text)
		return fail(error, -EINVAL,
		            "[%s] would send its secret in plain text: use https://, or set "
		            "allow_plain_text = true",
		            destination->section);
	return 0;
}

static int read_secret(struct destination *destination, const struct export_settings *settings,
                       struct error *error)
{
	const struct config_file *file =
		settings->token.path ? &settings->token : &settings->password;

	if (!settings->username != !settings->password.path ||
	    (settings->username && settings->token.path))
		return fail(error, -EINVAL,
		            "[%s] mixes ways to authenticate: give username with password_file, or "
		            "token_file alone",
		            destination->section);
	if (!file->text)
		return 0;

	/* A password may start with '#', so its file has no comments. */
	AUTO_FREE char *text = copy_text(file->text);
	char *rest = text + strspn(text, " \t\r\n");
	const char *secret = settings->username ? text_next_line(&rest) : text_next_entry(&rest);
	if (!secret || !*secret || strpbrk(secret, "\r\n"))
		return fail(error, -EINVAL, "%s holds no secret: put it alone on a line",
		            file->path);

	AUTO_FREE char *pair =
		settings->username ? format_text("%s:%s", settings->username, secret) : NULL;
	AUTO_FREE char *value = pair ? basic_authorization(pair) : format_text("Bearer %s", secret);
	add_header(destination, "Authorization", value);
	return 0;
}

static int read_tenant(struct destination *destination, const char *tenant, struct error *error)
{
	if (!tenant)
		return 0;
	if (strlen(tenant) > MAX_TENANT || tenant[strspn(tenant, LETTERS DIGITS "!-_.*'()")] ||
	    text_equal(tenant, ".") || text_equal(tenant, ".."))
		return fail(error, -EINVAL,
		            "tenant in [%s] is not one that Pyroscope takes: use up to %d "
		            "letters, digits and !-_.*'()",
		            destination->section, MAX_TENANT);
	add_header(destination, "X-Scope-OrgID", tenant);
	return 0;
}

static bool is_header_taken(const struct destination *destination, const char *name)
{
	static const char *const own[] = {
		"Host",           "User-Agent",       "Connection",       "Content-Type",
		"Content-Length", "Content-Encoding", "Transfer-Encoding"};

	for (size_t i = 0; i < ARRAY_LENGTH(own); i++)
		if (strcasecmp(name, own[i]) == 0)
			return true;
	for (size_t i = 0; i < destination->headers.count; i++)
		if (strcasecmp(name, destination->headers.items[i].key) == 0)
			return true;
	return false;
}

static int read_headers(struct destination *destination, const struct config_file *file,
                        struct error *error)
{
	AUTO_FREE char *text = copy_text(file->text ?: "");

	for (char *line, *rest = text; (line = text_next_entry(&rest));) {
		char *colon = line + strspn(line, LETTERS DIGITS "-_.");
		/* The line is not repeated, since it may be a secret. */
		if (colon == line || *colon != ':' || strchr(line, '\r'))
			return fail(error, -EINVAL,
			            "a line of %s is no header: write each like Api-Key: VALUE",
			            file->path);
		*colon = '\0';
		if (is_header_taken(destination, line))
			return fail(error, -EINVAL,
			            "[%s] already sends the header %s: remove it from %s",
			            destination->section, line, file->path);
		add_header(destination, line, colon + 1 + strspn(colon + 1, " \t"));
	}
	return 0;
}

static void add_label(struct destination *destination, const char *name, const char *value)
{
	char clean[MAX_LABEL_VALUE + 1];

	text_clean(clean, sizeof(clean), value, strlen(value));
	VECTOR_PUSH(destination->labels, (struct key_value){copy_text(name), copy_text(clean)});
}

static int read_label(struct destination *destination, const char *text, struct error *error)
{
	const char *punctuation = destination->exporter->label_punctuation;
	AUTO_FREE char *allowed = format_text(LETTERS DIGITS "%s", punctuation);
	size_t length = strspn(text, allowed);
	const char *equals = text + length + strspn(text + length, " ");
	const char *value = *equals == '=' ? equals + 1 + strspn(equals + 1, " ") : "";
	AUTO_FREE char *name = format_text("%.*s", (int)length, text);

	if (length == 0 || length > MAX_LABEL_NAME || isdigit((unsigned char)*name) ||
	    text_starts_with(name, "__") || !*value || strlen(value) > MAX_LABEL_VALUE)
		return fail(error, -EINVAL,
		            "label '%.80s' in [%s] is not usable: write it like env=production, "
		            "with letters, digits and %s in the name",
		            text, destination->section, punctuation);
	if (key_value_list_find(&destination->labels, name))
		return fail(error, -EINVAL, "label %s is given twice in [%s]: keep one", name,
		            destination->section);
	if (destination->labels.count == destination->exporter->limits->max_labels)
		return fail(error, -EINVAL, "[%s] has too many labels: keep at most %zu",
		            destination->section, destination->exporter->limits->max_labels);
	add_label(destination, name, value);
	return 0;
}

static int check_max_age(const struct destination *destination, struct error *error)
{
	int64_t least = 0;

	for (int type = 0; type < EXPORT_TYPE_COUNT; type++)
		if (destination->types & 1U << type)
			least = MAX(least, destination->interval + 2 * export_types[type].delay);
	if (destination->max_age < least)
		return fail(error, -EINVAL,
		            "max_age in [%s] would expire profiles before they are ready: give at "
		            "least %s",
		            destination->section, format_duration(least).text);
	return 0;
}

int destination_create(const struct export_settings *settings, const char *hostname,
                       struct destination **ret, struct error *error)
{
	AUTO(destination_destroy) struct destination *destination = NEW(struct destination);

	*ret = NULL;
	if (!settings->url)
		return 0;
	memcpy(destination->name, settings->name, sizeof(destination->name));
	destination->exporter = exporters[settings->protocol];
	destination->section = format_text("push%s%s", *settings->name ? " " : "", settings->name);
	destination->types = settings->types ?: destination->exporter->types;
	destination->interval = settings->interval;
	destination->timeout = settings->timeout;
	destination->max_age = settings->max_age;
	TRY(check_max_age(destination, error));
	TRY(read_url(destination, settings->url, error));
	TRY(proxy_choose(destination, settings->proxy, error));
	int status = set_up_tls(destination, settings, error);
	ERR_clear_error();
	TRY(status);
	TRY(read_secret(destination, settings, error));
	TRY(read_tenant(destination, settings->tenant, error));
	TRY(read_headers(destination, &settings->headers, error));
	TRY(check_secrecy(destination, settings, error));
	for (size_t i = 0; i < settings->labels.count; i++)
		TRY(read_label(destination, settings->labels.items[i], error));
	if (*hostname && !key_value_list_find(&destination->labels, "host"))
		add_label(destination, "host", hostname);
	*ret = TAKE(destination);
	return 0;
}

void destination_destroy(struct destination *destination)
{
	if (!destination)
		return;
	key_value_list_deinit(&destination->labels);
	key_value_list_deinit(&destination->headers);
	endpoint_deinit(&destination->backend);
	endpoint_deinit(&destination->proxy);
	free(destination->section);
	free(destination->url);
	free(destination->path);
	SSL_CTX_free(destination->tls);
	free(destination);
}
