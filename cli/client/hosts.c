/* Which daemons to ask: from the options, a file of hosts, or the environment. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/text_file.h"
#include "client/client.h"
#include "client/url.h"
#include "ember/defaults.h"

#define MAX_HOSTS 256

const struct option_group client_options_group = {
	"Which daemon",
	(const struct option_spec[]){
		{"socket", .argument = "PATH",
                 .help = "the local socket (default: " EMBER_DEFAULT_SOCKET ")",
                 FIELD(option_text, client_options, socket)},
		{"host", .argument = "URL",
                 .help = "https://, http:// or ssh://user@host; a bare name is https on port "
                         "7499; repeat it for several hosts",
                 FIELD(option_text_list, client_options, hosts)},
		{"hosts-file", .argument = "FILE", .help = "hosts, one on each line",
                 FIELD(option_text, client_options, hosts_file)},
		{"token-file", .argument = "FILE", .help = "the token for http and https",
                 FIELD(option_text, client_options, token_file)},
		{"ca-file", .argument = "FILE",
                 .help = "trust this authority instead of the system's",
                 FIELD(option_text, client_options, ca_file)},
		{"cert-file", .argument = "FILE", .help = "a client certificate",
                 FIELD(option_text, client_options, cert_file)},
		{"key-file", .argument = "FILE", .help = "its private key",
                 FIELD(option_text, client_options, key_file)},
		{"timeout", .argument = "D",
                 .help = "give up on a host that takes longer to answer", .initial = "1m",
                 .min = MILLISECOND, .max = DAY, FIELD(option_duration, client_options, timeout)},
		{0},
	},
};

static int parse_host(const char *text, struct host *host, struct error *error)
{
	bool is_bare = !strstr(text, "://");
	AUTO_FREE char *whole = format_text("%s%s", is_bare ? "https://" : "", text);
	AUTO(curl_url_cleanup) CURLU *url = curl_url();

	if (curl_url_set(url, CURLUPART_URL, whole, CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK)
		return fail(error, -EINVAL,
		            "'%s' is not a host: write it like web1, https://[::1]:7499 or "
		            "ssh://user@web1",
		            strchr(text, '@') ?: text);

	AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME);
	AUTO_FREE char *user = url_part(url, CURLUPART_USER);
	AUTO_FREE char *password = url_part(url, CURLUPART_PASSWORD);
	AUTO_FREE char *name = url_part(url, CURLUPART_HOST);
	AUTO_FREE char *port = url_part(url, CURLUPART_PORT);
	AUTO_FREE char *path = url_part(url, CURLUPART_PATH);
	AUTO_FREE char *default_port = format_text("%d", EMBER_DEFAULT_PORT);
	bool is_ssh = text_equal(scheme, "ssh");

	if (!is_ssh && !text_equal(scheme, "https") && !text_equal(scheme, "http"))
		return fail(error, -EINVAL,
		            "%s:// is not supported: use https://, http:// or ssh://", scheme);
	if (!name || !path || name[0] == '-' || (user && user[0] == '-'))
		return fail(error, -EINVAL, "'%s' is not a host: check its spelling", text);
	if (password || (user && !is_ssh))
		return fail(error, -EINVAL,
		            "the URL of %s holds credentials: use ssh://user@host for a login, and "
		            "--token-file or EMBER_TOKEN for a token",
		            name);
	for (size_t length = strlen(path); length > 0 && path[length - 1] == '/';)
		path[--length] = '\0';
	host->name = port && !text_equal(port, default_port) ? format_text("%s:%s", name, port)
	                                                     : copy_text(name);
	if (is_ssh) {
		host->transport = TRANSPORT_SSH;
		host->address = format_text("ssh://%s%s%s%s%s", user ?: "", user ? "@" : "", name,
		                            port ? ":" : "", port ?: "");
		host->remote_socket = *path ? TAKE(path) : NULL;
	} else {
		host->transport = TRANSPORT_TCP;
		host->address =
			format_text("%s://%s:%s%s", scheme, name, port ?: default_port, path);
	}
	return 0;
}

static int add_host(struct client *client, const char *text, struct error *error)
{
	struct host host = {0};
	size_t same_names = 0;

	if (client->hosts.count == MAX_HOSTS)
		return fail(error, -EINVAL, "there are too many hosts: ask at most %d at a time",
		            MAX_HOSTS);
	TRY(parse_host(text, &host, error));
	for (size_t i = 0; i < client->hosts.count; i++) {
		const struct host *other = &client->hosts.items[i];
		/* A host that is named twice must not count twice. */
		if (strcasecmp(other->address, host.address) == 0 &&
		    text_equal(other->remote_socket ?: "", host.remote_socket ?: "")) {
			free(host.name);
			free(host.address);
			free(host.remote_socket);
			return 0;
		}
		same_names += strlen(host.name) == strcspn(other->name, "~") &&
		              text_starts_with(other->name, host.name);
	}
	if (same_names) {
		AUTO_FREE char *taken_name = host.name;
		host.name = format_text("%s~%zu", taken_name, same_names + 1);
	}
	VECTOR_PUSH(client->hosts, host);
	return 0;
}

/* Hosts are set apart by commas or blanks, and a word that starts with '#' begins a comment. */
static int add_hosts(struct client *client, const char *list, struct error *error)
{
	AUTO_FREE char *copy = copy_text(list);
	char *rest = copy;

	for (char *word; (word = strsep(&rest, ", \t\r\n")) && *word != '#';)
		if (*word)
			TRY(add_host(client, word, error));
	return 0;
}

static int read_file(const char *path, struct buffer *text, struct error *error)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail(error, -EIO, "cannot open %s (%s): check its name and permissions",
		            path, strerror(errno));
	return text_file_read(fd, path, text, error);
}

static int add_hosts_of_file(struct client *client, const char *path, struct error *error)
{
	AUTO_BUFFER struct buffer text = {0};
	int number = 1;

	TRY(read_file(path, &text, error));
	for (char *line, *rest = buffer_text(&text); (line = text_next_line(&rest)); number++)
		if (add_hosts(client, line, error) < 0)
			return fail(error, -EINVAL, "%s:%d: %s", path, number, error->message);
	return 0;
}

int client_add_socket(struct client *client, const char *path, struct error *error)
{
	struct utsname system;

	if (strlen(path) >= sizeof((struct sockaddr_un){0}.sun_path))
		return fail(error, -EINVAL, "the socket's path is too long: keep it to 107 bytes");
	uname(&system);
	VECTOR_PUSH(client->hosts,
	            (struct host){.name = copy_text(system.nodename), .address = copy_text(path)});
	return 0;
}

static const char *environment(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static int read_token(struct client *client, struct error *error)
{
	const char *path = client->options->token_file;
	const char *given = getenv("EMBER_TOKEN") ?: "";
	AUTO_BUFFER struct buffer text = {0};

	if (path)
		TRY(read_file(path, &text, error));
	else if (*given)
		buffer_append(&text, given, strlen(given));
	char *rest = buffer_text(&text);
	const char *token = text_next_entry(&rest);
	if (path && !token)
		return fail(error, -ENODATA, "%s holds no token: copy the daemon's token there",
		            path);
	client->token = token ? copy_text(token) : NULL;
	return 0;
}

int client_open(struct client *client, struct error *error)
{
	const struct client_options *options = client->options;
	bool is_remote = options->hosts.count || options->hosts_file;

	if (client->hosts.count)
		return 0;
	if (options->socket && is_remote)
		return fail(error, -EINVAL,
		            "--socket and --host exclude each other: a remote socket is written "
		            "ssh://host/path/to/socket");
	if (options->socket || (!is_remote && !environment("EMBER_HOST")))
		return client_add_socket(
			client, options->socket ?: environment("EMBER_SOCKET") ?: EMBER_DEFAULT_SOCKET,
			error);
	if (!is_remote)
		TRY(add_hosts(client, environment("EMBER_HOST"), error));
	for (size_t i = 0; i < options->hosts.count; i++)
		TRY(add_hosts(client, options->hosts.items[i], error));
	if (options->hosts_file)
		TRY(add_hosts_of_file(client, options->hosts_file, error));
	if (!client->hosts.count)
		return fail(error, -EINVAL, "%s names no host: give one on each line",
		            options->hosts_file ?: "--host");
	/* A host over ssh takes four descriptors. */
	struct rlimit limit;
	if (client->hosts.count > MAX_HOSTS / 2 && getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
	client->several = client->hosts.count > 1 || options->hosts_file;
	return read_token(client, error);
}
