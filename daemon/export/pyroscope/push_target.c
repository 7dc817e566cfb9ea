#include "export/pyroscope/push_target.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <event2/http.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/text.h"
#include "base/text_file.h"
#include "options/tls_files.h"

#define PUSH_ROUTE "/push.v1.PusherService/Push"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
/* Pyroscope's limits. Of its 30 labels, some are ours and some its own. */
#define MAX_LABELS 20
#define MAX_LABEL_NAME 1024
#define MAX_LABEL_VALUE 2048
#define MAX_TENANT 150

const struct option_group push_options = {
	"push",
	(const struct option_spec[]){
		{"url", .argument = "URL", .help = "send CPU history to this Pyroscope",
                 FIELD(option_text, push_settings, url)},
		{"label", .argument = "NAME=VALUE",
                 .help = "a label on every profile; may be repeated",
                 FIELD(option_text_list, push_settings, labels)},
		{"tenant", .argument = "ID", .help = "sent as X-Scope-OrgID",
                 FIELD(option_text, push_settings, tenant)},
		{"username", .argument = "NAME", .help = "for Basic authentication",
                 FIELD(option_text, push_settings, username)},
		{"password_file", .argument = "FILE", .help = "holds that user's password",
                 FIELD(option_secret_file, push_settings, password)},
		{"token_file", .argument = "FILE", .help = "holds a bearer token",
                 FIELD(option_secret_file, push_settings, token)},
		{"ca_file", .argument = "FILE", .help = "trust these authorities, not the system's",
                 FIELD(option_public_file, push_settings, authorities)},
		{"cert_file", .argument = "FILE", .help = "a client certificate and its chain",
                 FIELD(option_public_file, push_settings, certificate)},
		{"key_file", .argument = "FILE", .help = "that certificate's private key",
                 FIELD(option_secret_file, push_settings, key)},
		{"allow_plain_text", .help = "send a password or token without TLS beyond loopback",
                 .initial = "false", FIELD(option_flag, push_settings, allow_plain_text)},
		{"interval", .argument = "DURATION", .help = "the time that one profile covers",
                 .initial = "15s", FIELD(option_duration, push_settings, interval), .min = SECOND,
                 .max = 10 * MINUTE},
		{"timeout", .argument = "DURATION", .help = "how long one request may take",
                 .initial = "10s", FIELD(option_duration, push_settings, timeout),
                 .min = 100 * MILLISECOND, .max = 5 * MINUTE},
		{"max_age", .argument = "DURATION", .help = "the oldest that the backend accepts",
                 .initial = "1h", FIELD(option_duration, push_settings, max_age), .min = SECOND,
                 .max = 30 * DAY},
		{0},
	},
};

DEFINE_CLEANUP(struct evhttp_uri *, evhttp_uri_free)

static int read_url(struct push_target *target, const char *url, struct error *error)
{
	AUTO(evhttp_uri_free) struct evhttp_uri *uri = evhttp_uri_parse(url);
	const char *scheme = uri ? evhttp_uri_get_scheme(uri) ?: "" : "";
	const char *host = uri ? evhttp_uri_get_host(uri) ?: "" : "";
	bool is_secure = strcasecmp(scheme, "https") == 0;

	/* The URL is not repeated, since it may hold a password. */
	if ((!is_secure && strcasecmp(scheme, "http") != 0) || !*host || evhttp_uri_get_query(uri))
		return fail(error, -EINVAL,
		            "url in [push] is not usable: write it like "
		            "https://pyroscope.example:4040");
	if (evhttp_uri_get_userinfo(uri))
		return fail(error, -EINVAL,
		            "url in [push] holds a user: give username and password_file instead");

	int port = evhttp_uri_get_port(uri);
	const char *path = evhttp_uri_get_path(uri) ?: "";
	int prefix = strlen(path) - (text_ends_with(path, PUSH_ROUTE) ? strlen(PUSH_ROUTE)
	                                                              : text_ends_with(path, "/"));
	target->url = copy_text(url);
	target->host = format_text("%.*s", (int)strcspn(host, "]") - (*host == '['),
	                           host + (*host == '['));
	target->authority = port < 0 ? copy_text(host) : format_text("%s:%d", host, port);
	target->port = port >= 0 ? port : is_secure ? 443 : 80;
	target->path = format_text("%.*s" PUSH_ROUTE, prefix, path);
	if (is_secure && !(target->tls = SSL_CTX_new(TLS_client_method())))
		return fail(error, -EIO, "OpenSSL does not start: check its configuration");
	return 0;
}

static int set_up_tls(struct push_target *target, const struct push_settings *settings,
                      struct error *error)
{
	if (!settings->certificate.path != !settings->key.path)
		return fail(error, -EINVAL,
		            "[push] has only one of cert_file and key_file: give both");
	if (!target->tls && (settings->authorities.path || settings->certificate.path))
		return fail(error, -EINVAL,
		            "[push] names a certificate, but its url is http://: write https://");
	if (!target->tls)
		return 0;

	X509_VERIFY_PARAM *expected = SSL_CTX_get0_param(target->tls);
	SSL_CTX_set_min_proto_version(target->tls, TLS1_2_VERSION);
	SSL_CTX_set_verify(target->tls, SSL_VERIFY_PEER, NULL);
	if (!X509_VERIFY_PARAM_set1_ip_asc(expected, target->host) &&
	    !X509_VERIFY_PARAM_set1_host(expected, target->host, 0))
		return fail(error, -EINVAL,
		            "the host of url in [push] is no name or address: mend it");
	if (settings->certificate.text && settings->key.text)
		TRY(tls_use_identity(target->tls, &settings->certificate, &settings->key, error));
	if (settings->authorities.text)
		return tls_trust(target->tls, &settings->authorities, error);
	SSL_CTX_set_default_verify_paths(target->tls);
	return 0;
}

static bool is_loopback(const char *host)
{
	struct in_addr address;

	return strcasecmp(host, "localhost") == 0 || text_equal(host, "::1") ||
	       (inet_pton(AF_INET, host, &address) == 1 &&
	        ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

static char *encode_basic(const char *username, const char *password)
{
	AUTO_FREE char *pair = format_text("%s:%s", username, password);
	AUTO_FREE char *encoded = allocate(strlen(pair) / 3 + 2, 4);

	EVP_EncodeBlock((uint8_t *)encoded, (uint8_t *)pair, strlen(pair));
	return format_text("Basic %s", encoded);
}

static int read_secret(struct push_target *target, const struct push_settings *settings,
                       struct error *error)
{
	const struct config_file *file =
		settings->token.path ? &settings->token : &settings->password;

	if (!settings->username != !settings->password.path ||
	    (settings->username && settings->token.path))
		return fail(
			error, -EINVAL,
			"[push] mixes ways to authenticate: give username with password_file, or "
			"token_file alone");
	if (!file->text)
		return 0;
	if (!target->tls && !is_loopback(target->host) && !settings->allow_plain_text)
		return fail(error, -EINVAL,
		            "[push] would send its secret in plain text: use https://, or set "
		            "allow_plain_text = true");

	/* A password may start with '#', so its file has no comments. */
	AUTO_FREE char *text = copy_text(file->text);
	char *rest = text + strspn(text, " \t\r\n");
	const char *secret = settings->username ? text_next_line(&rest) : text_next_entry(&rest);
	if (!secret || !*secret || strpbrk(secret, "\r\n"))
		return fail(error, -EINVAL, "%s holds no secret: put it alone on a line",
		            file->path);
	target->authorization = settings->username ? encode_basic(settings->username, secret)
	                                           : format_text("Bearer %s", secret);
	return 0;
}

static int read_tenant(struct push_target *target, const char *tenant, struct error *error)
{
	if (!tenant)
		return 0;
	if (strlen(tenant) > MAX_TENANT || tenant[strspn(tenant, LETTERS DIGITS "!-_.*'()")] ||
	    text_equal(tenant, ".") || text_equal(tenant, ".."))
		return fail(
			error, -EINVAL,
			"tenant in [push] is not one that Pyroscope takes: use up to %d letters, "
			"digits and !-_.*'()",
			MAX_TENANT);
	target->tenant = copy_text(tenant);
	return 0;
}

const char *push_target_label(const struct push_target *target, const char *name)
{
	for (size_t i = 0; i < target->labels.count; i++)
		if (text_equal(target->labels.items[i].name, name))
			return target->labels.items[i].value;
	return NULL;
}

static void add_label(struct push_target *target, const char *name, const char *value)
{
	char clean[MAX_LABEL_VALUE + 1];

	text_clean(clean, sizeof(clean), value, strlen(value));
	VECTOR_PUSH(target->labels, (struct push_label){copy_text(name), copy_text(clean)});
}

static int read_label(struct push_target *target, const char *text, struct error *error)
{
	size_t length = strspn(text, LETTERS DIGITS "_");
	const char *equals = text + length + strspn(text + length, " ");
	const char *value = *equals == '=' ? equals + 1 + strspn(equals + 1, " ") : "";
	AUTO_FREE char *name = format_text("%.*s", (int)length, text);

	if (length == 0 || length > MAX_LABEL_NAME || isdigit((unsigned char)*name) ||
	    text_starts_with(name, "__") || !*value || strlen(value) > MAX_LABEL_VALUE)
		return fail(
			error, -EINVAL,
			"label '%.80s' in [push] is not usable: write it like env=production, with "
			"letters, digits and _ in the name",
			text);
	if (push_target_label(target, name))
		return fail(error, -EINVAL, "label %s is given twice in [push]: keep one", name);
	if (target->labels.count == MAX_LABELS)
		return fail(error, -EINVAL, "[push] has too many labels: keep at most %d",
		            MAX_LABELS);
	add_label(target, name, value);
	return 0;
}

int push_target_create(const struct push_settings *settings, const char *hostname,
                       struct push_target **ret, struct error *error)
{
	AUTO(push_target_destroy) struct push_target *target = NEW(struct push_target);

	*ret = NULL;
	if (!settings->url)
		return 0;
	if (settings->max_age < settings->interval + 2 * PUSH_DELAY)
		return fail(error, -EINVAL,
		            "max_age in [push] would expire every profile: give at least %s",
		            format_duration(settings->interval + 2 * PUSH_DELAY).text);
	TRY(read_url(target, settings->url, error));
	int status = set_up_tls(target, settings, error);
	ERR_clear_error();
	TRY(status);
	TRY(read_secret(target, settings, error));
	TRY(read_tenant(target, settings->tenant, error));
	for (size_t i = 0; i < settings->labels.count; i++)
		TRY(read_label(target, settings->labels.items[i], error));
	if (*hostname && !push_target_label(target, "host"))
		add_label(target, "host", hostname);
	target->interval = settings->interval;
	target->timeout = settings->timeout;
	target->max_age = settings->max_age;
	*ret = TAKE(target);
	return 0;
}

void push_target_destroy(struct push_target *target)
{
	if (!target)
		return;
	for (size_t i = 0; i < target->labels.count; i++) {
		free(target->labels.items[i].name);
		free(target->labels.items[i].value);
	}
	free(target->labels.items);
	free(target->url);
	free(target->host);
	free(target->authority);
	free(target->path);
	free(target->authorization);
	free(target->tenant);
	SSL_CTX_free(target->tls);
	free(target);
}
