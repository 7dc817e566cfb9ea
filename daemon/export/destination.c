#include "export/destination.h"

#include <ctype.h>
#include <event2/http.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/host_name.h"
#include "base/text.h"
#include "base/text_file.h"
#include "export/exporter.h"
#include "options/tls_files.h"

#define MAX_LABEL_NAME 1024
#define MAX_LABEL_VALUE 2048

DEFINE_CLEANUP(struct evhttp_uri *, evhttp_uri_free)

static int read_url(struct destination *destination, const char *url, struct error *error)
{
	AUTO(evhttp_uri_free) struct evhttp_uri *uri = evhttp_uri_parse(url);
	const char *scheme = uri ? evhttp_uri_get_scheme(uri) ?: "" : "";
	const char *host = uri ? evhttp_uri_get_host(uri) ?: "" : "";
	bool is_secure = strcasecmp(scheme, "https") == 0;

	/* The URL is not repeated, since it may hold a password. */
	if ((!is_secure && strcasecmp(scheme, "http") != 0) || !*host || evhttp_uri_get_query(uri))
		return fail(error, -EINVAL, "url in [%s] is not usable: write it like %s",
		            destination->section, destination->exporter->example_url);
	if (evhttp_uri_get_userinfo(uri))
		return fail(error, -EINVAL,
		            "url in [%s] holds a user: give username and password_file instead",
		            destination->section);

	int port = evhttp_uri_get_port(uri);
	const char *path = evhttp_uri_get_path(uri) ?: "";
	const char *route = destination->exporter->route;
	int prefix = strlen(path) -
	             (text_ends_with(path, route) ? strlen(route) : text_ends_with(path, "/"));
	destination->url = copy_text(url);
	destination->host = host_without_brackets(host);
	destination->authority = port < 0 ? copy_text(host) : format_text("%s:%d", host, port);
	destination->port = port >= 0 ? port : is_secure ? 443 : 80;
	destination->path = format_text("%.*s%s", prefix, path, route);
	if (is_secure && !(destination->tls = SSL_CTX_new(TLS_client_method())))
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

	X509_VERIFY_PARAM *expected = SSL_CTX_get0_param(destination->tls);
	SSL_CTX_set_min_proto_version(destination->tls, TLS1_2_VERSION);
	SSL_CTX_set_verify(destination->tls, SSL_VERIFY_PEER, NULL);
	if (!X509_VERIFY_PARAM_set1_ip_asc(expected, destination->host) &&
	    !X509_VERIFY_PARAM_set1_host(expected, destination->host, 0))
		return fail(error, -EINVAL,
		            "the host of url in [%s] is no name or address: mend it",
		            destination->section);
	if (settings->certificate.text && settings->key.text)
		TRY(tls_use_identity(destination->tls, &settings->certificate, &settings->key,
		                     error));
	if (settings->authorities.text)
		return tls_trust(destination->tls, &settings->authorities, error);
	SSL_CTX_set_default_verify_paths(destination->tls);
	return 0;
}

static char *encode_basic(const char *username, const char *password)
{
	AUTO_FREE char *pair = format_text("%s:%s", username, password);
	AUTO_FREE char *encoded = allocate(strlen(pair) / 3 + 2, 4);

	EVP_EncodeBlock((uint8_t *)encoded, (uint8_t *)pair, strlen(pair));
	return format_text("Basic %s", encoded);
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
	if (!destination->tls && !host_is_loopback(destination->host) &&
	    !settings->allow_plain_text)
		return fail(error, -EINVAL,
		            "[%s] would send its secret in plain text: use https://, or set "
		            "allow_plain_text = true",
		            destination->section);

	/* A password may start with '#', so its file has no comments. */
	AUTO_FREE char *text = copy_text(file->text);
	char *rest = text + strspn(text, " \t\r\n");
	const char *secret = settings->username ? text_next_line(&rest) : text_next_entry(&rest);
	if (!secret || !*secret || strpbrk(secret, "\r\n"))
		return fail(error, -EINVAL, "%s holds no secret: put it alone on a line",
		            file->path);
	destination->authorization = settings->username ? encode_basic(settings->username, secret)
	                                                : format_text("Bearer %s", secret);
	return 0;
}

const char *destination_label(const struct destination *destination, const char *name)
{
	for (size_t i = 0; i < destination->labels.count; i++)
		if (text_equal(destination->labels.items[i].name, name))
			return destination->labels.items[i].value;
	return NULL;
}

static void add_label(struct destination *destination, const char *name, const char *value)
{
	char clean[MAX_LABEL_VALUE + 1];

	text_clean(clean, sizeof(clean), value, strlen(value));
	VECTOR_PUSH(destination->labels, (struct export_label){copy_text(name), copy_text(clean)});
}

static int read_label(struct destination *destination, const char *text, struct error *error)
{
	size_t length = strspn(text, LETTERS DIGITS "_");
	const char *equals = text + length + strspn(text + length, " ");
	const char *value = *equals == '=' ? equals + 1 + strspn(equals + 1, " ") : "";
	AUTO_FREE char *name = format_text("%.*s", (int)length, text);

	if (length == 0 || length > MAX_LABEL_NAME || isdigit((unsigned char)*name) ||
	    text_starts_with(name, "__") || !*value || strlen(value) > MAX_LABEL_VALUE)
		return fail(error, -EINVAL,
		            "label '%.80s' in [%s] is not usable: write it like env=production, "
		            "with letters, digits and _ in the name",
		            text, destination->section);
	if (destination_label(destination, name))
		return fail(error, -EINVAL, "label %s is given twice in [%s]: keep one", name,
		            destination->section);
	if (destination->labels.count == destination->exporter->max_labels)
		return fail(error, -EINVAL, "[%s] has too many labels: keep at most %zu",
		            destination->section, destination->exporter->max_labels);
	add_label(destination, name, value);
	return 0;
}

int destination_create(const struct exporter *exporter, const struct export_settings *settings,
                       const char *hostname, struct destination **ret, struct error *error)
{
	AUTO(destination_destroy) struct destination *destination = NEW(struct destination);

	*ret = NULL;
	if (!settings->url)
		return 0;
	destination->exporter = exporter;
	destination->section = exporter->options->title;
	if (settings->max_age < settings->interval + 2 * EXPORT_DELAY)
		return fail(error, -EINVAL,
		            "max_age in [%s] would expire every profile: give at least %s",
		            destination->section,
		            format_duration(settings->interval + 2 * EXPORT_DELAY).text);
	TRY(read_url(destination, settings->url, error));
	int status = set_up_tls(destination, settings, error);
	ERR_clear_error();
	TRY(status);
	TRY(read_secret(destination, settings, error));
	TRY(exporter->check(settings, error));
	destination->tenant = settings->tenant ? copy_text(settings->tenant) : NULL;
	for (size_t i = 0; i < settings->labels.count; i++)
		TRY(read_label(destination, settings->labels.items[i], error));
	if (*hostname && !destination_label(destination, "host"))
		add_label(destination, "host", hostname);
	destination->interval = settings->interval;
	destination->timeout = settings->timeout;
	destination->max_age = settings->max_age;
	*ret = TAKE(destination);
	return 0;
}

void destination_destroy(struct destination *destination)
{
	if (!destination)
		return;
	for (size_t i = 0; i < destination->labels.count; i++) {
		free(destination->labels.items[i].name);
		free(destination->labels.items[i].value);
	}
	free(destination->labels.items);
	free(destination->url);
	free(destination->host);
	free(destination->authority);
	free(destination->path);
	free(destination->authorization);
	free(destination->tenant);
	SSL_CTX_free(destination->tls);
	free(destination);
}
