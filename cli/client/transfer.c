#include "client/transfer.h"

#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "ember/limits.h"

#define MAX_ANSWER (1024 * MIB)
#define CONNECT_TIMEOUT (10 * SECOND)
#define BRIEF_TIMEOUT (3 * SECOND)

struct transfer {
	struct host *host;
	const struct request *request;
	CURL *handle;
	FILE *body; /* From the request's open_body. */
	bool may_time_out;
	char detail[CURL_ERROR_SIZE];
};

int explain_socket_failure(const char *path, int code, struct error *error)
{
	struct stat file;

	if (code == ENOENT)
		return fail(error, -code,
		            "emberd is not running (there is no socket at %s): start it with sudo "
		            "systemctl start emberd, or use emberctl capture --standalone",
		            path);
	if (code == EACCES || code == EPERM)
		return fail(error, -code,
		            "no permission to use %s: run this with sudo, or join the group ember",
		            path);
	if (code == ECONNREFUSED && stat(path, &file) == 0 && S_ISSOCK(file.st_mode))
		return fail(error, -code,
		            "emberd is not running (the socket %s is stale): start it with sudo "
		            "systemctl start emberd",
		            path);
	if (code == EAGAIN)
		return fail(error, -code,
		            "emberd is not accepting connections, and the queue at %s is full: try "
		            "again, "
		            "or see whether it is stopped or out of file descriptors",
		            path);
	if (code == EMFILE || code == ENFILE)
		return fail(error, -code,
		            "cannot open a connection (%s): raise ulimit -n, or ask fewer hosts",
		            strerror(code));
	return fail(error, -EIO, "cannot connect to %s (%s): check that it is emberd's socket",
	            path, strerror(code));
}

static int explain_ssh_failure(struct host *host, CURLcode result)
{
	AUTO_FREE char *remedy =
		format_text("check that `ssh %s emberctl status` works", host->address);

	return background_fail(&host->tunnel.ssh, "emberctl: error: ", curl_easy_strerror(result),
	                       remedy, &host->error);
}

const char *transfer_common_remedy(CURLcode result)
{
	switch (result) {
	case CURLE_COULDNT_RESOLVE_HOST:
		return "check the host's name";
	case CURLE_PEER_FAILED_VERIFICATION:
		return "use the name in its certificate, and give its authority with --ca-file";
	case CURLE_SSL_CACERT_BADFILE:
		return "give --ca-file a readable PEM file";
	case CURLE_SSL_CERTPROBLEM:
		return "give --cert-file and --key-file a matching pair of PEM files";
	default:
		return NULL;
	}
}

static const char *remedy_for(CURLcode result, int code, const struct host *host)
{
	switch (result) {
	case CURLE_COULDNT_CONNECT:
		return code == ECONNREFUSED
		               ? "start emberd there with --listen, or use ssh://"
		               : "check that the host is up, and the route and firewalls to it";
	case CURLE_SSL_CONNECT_ERROR:
		return "if the daemon serves plain text, write http://; if it is at its limit of "
		       "connections, try again";
	default:
		return text_starts_with(host->address, "http:")
		               ? "if the daemon serves TLS, write https://; else see its log"
		               : "if the daemon wants a client certificate, give --cert-file; else "
		                 "see its log";
	}
}

static long info_of(const struct transfer *transfer, CURLINFO info)
{
	long value = 0;

	curl_easy_getinfo(transfer->handle, info, &value);
	return value;
}

static int explain_timeout(const struct client *client, struct transfer *transfer)
{
	struct host *host = transfer->host;
	struct short_text timeout = format_duration(client->options->timeout);

	background_stop(&host->tunnel.ssh);
	if (info_of(transfer, CURLINFO_RESPONSE_CODE))
		return fail(&host->error, -ETIMEDOUT,
		            "timed out in the middle of the answer from %s: ask for less, or raise "
		            "--timeout from %s",
		            host->address, timeout.text);
	/* The connection attempt hit CONNECT_TIMEOUT, so a longer --timeout would not help. */
	if (host->transport == TRANSPORT_TCP && !info_of(transfer, CURLINFO_REQUEST_SIZE) &&
	    client->options->timeout > CONNECT_TIMEOUT)
		return fail(
			&host->error, -ETIMEDOUT,
			"timed out connecting to %s: check that the host and emberd are up, and "
			"the firewalls on the way",
			host->address);
	return fail(&host->error, -ETIMEDOUT,
	            "timed out with no answer from %s: check that it is up and what it logged, or "
	            "raise --timeout from %s",
	            host->address, timeout.text);
}

/*
 * libcurl reports no errno if socket() fails or a local socket's queue is full, so repeat those
 * calls to get it.
 */
static int cause_of_failure(const struct transfer *transfer)
{
	const struct host *host = transfer->host;
	struct sockaddr_un address = {AF_UNIX};
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (info_of(transfer, CURLINFO_REQUEST_SIZE))
		return 0;
	if (probe < 0)
		return errno;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", host->address);
	if (host->transport == TRANSPORT_SOCKET)
		return connect(probe, (struct sockaddr *)&address, sizeof(address)) < 0 ? errno : 0;
	return info_of(transfer, CURLINFO_OS_ERRNO);
}

static int explain_failure(const struct client *client, struct transfer *transfer, CURLcode result)
{
	struct host *host = transfer->host;
	int code = cause_of_failure(transfer);
	const char *detail = *transfer->detail ? transfer->detail : curl_easy_strerror(result);
	bool is_local = host->transport == TRANSPORT_SOCKET;

	if (result == CURLE_OPERATION_TIMEDOUT)
		return explain_timeout(client, transfer);
	if (result == CURLE_WRITE_ERROR)
		return fail(&host->error, -EFBIG,
		            transfer->body ? "the answer's reader has gone: ask again"
		                           : "the answer is over 1 GB: ask for less");
	if (info_of(transfer, CURLINFO_RESPONSE_CODE))
		return fail(&host->error, -EIO,
		            "the answer from %s broke off before its end (%s): ask again, and see "
		            "whether emberd has stopped, and what it logged",
		            host->address, detail);
	if (code == EMFILE || code == ENFILE || (is_local && code))
		return explain_socket_failure(host->address, code, &host->error);
	if (host->transport == TRANSPORT_SSH)
		return explain_ssh_failure(host, result);
	if (is_local && result == CURLE_UNSUPPORTED_PROTOCOL)
		return fail(&host->error, -EIO,
		            "%s did not answer in HTTP: check that it is emberd's socket",
		            host->address);
	if (is_local)
		return fail(
			&host->error, -EIO,
			"no answer from %s, which closed the connection: see whether emberd has "
			"stopped, and what it logged; if it has %d connections open, try again",
			host->address, EMBER_MAX_CONNECTIONS);
	return fail(&host->error, -EIO, "no answer from %s (%s): %s", host->address, detail,
	            transfer_common_remedy(result) ?: remedy_for(result, code, host));
}

/* The daemon's refusals are one line of text, with the cause and the remedy. */
static int explain_refusal(const struct client *client, struct host *host)
{
	const char *body = buffer_text(&host->body);

	if (host->http_status == 401)
		return fail(&host->error, -EACCES,
		            "the daemon %s: give its token with --token-file or EMBER_TOKEN",
		            client->token ? "refused the token" : "needs a token");
	if (!host->content_type || !text_starts_with(host->content_type, "text/plain") || !*body)
		return fail(&host->error, -EIO,
		            "%s answered with HTTP %ld: check that it is emberd", host->address,
		            host->http_status);
	return fail(&host->error, host->http_status == 400 ? -EINVAL : -EIO, "%.*s",
	            (int)strcspn(body, "\r\n"), body);
}

static size_t receive(char *bytes, size_t one, size_t size, void *context)
{
	struct transfer *transfer = context;
	const struct request *request = transfer->request;
	struct buffer *body = &transfer->host->body;

	if (!transfer->body && request->open_body &&
	    info_of(transfer, CURLINFO_RESPONSE_CODE) / 100 == 2) {
		const char *content_type = NULL;
		curl_easy_getinfo(transfer->handle, CURLINFO_CONTENT_TYPE, &content_type);
		transfer->body = request->open_body(request->context, content_type);
	}
	if (transfer->body)
		return fwrite(bytes, 1, size, transfer->body);
	if (body->size + size > MAX_ANSWER)
		return 0;
	buffer_append(body, bytes, size);
	return size;
}

void transfer_set_network_options(const struct client_options *options, CURL *handle)
{
	curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)(CONNECT_TIMEOUT / MILLISECOND));
	curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "gzip");
	/* The static build has no Kerberos, and no build should offer a ticket to a proxy. */
	curl_easy_setopt(handle, CURLOPT_SOCKS5_AUTH, (long)CURLAUTH_BASIC);
	curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
	if (getenv("SSL_CERT_FILE"))
		curl_easy_setopt(handle, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
	if (options->ca_file) {
		curl_easy_setopt(handle, CURLOPT_CAINFO, options->ca_file);
		curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
	}
	curl_easy_setopt(handle, CURLOPT_SSLCERT, options->cert_file);
	curl_easy_setopt(handle, CURLOPT_SSLKEY, options->key_file);
}

static void set_tcp_options(const struct client *client, CURL *handle)
{
	transfer_set_network_options(client->options, handle);
	if (client->token) {
		curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, client->token);
	}
}

static void set_socket_options(const struct host *host, CURL *handle)
{
	curl_easy_setopt(handle, CURLOPT_PROXY, "");
	curl_easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH,
	                 host->transport == TRANSPORT_SSH ? host->tunnel.path : host->address);
}

/* A slow reader can prolong a streamed body, so time out on inactivity, not on total time. */
static void set_timeout(CURL *handle, int64_t timeout, bool is_streamed)
{
	if (is_streamed) {
		curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
		curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)howmany(timeout, SECOND));
	} else {
		curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(timeout / MILLISECOND));
	}
}

static void start(struct client *client, const struct request *request, struct transfer *transfer)
{
	static char preference[] = "Prefer: sum-addresses";
	static struct curl_slist sum_addresses = {preference};
	struct host *host = transfer->host;
	const char *path = request->path ?: host->path;
	const char *joint = strchr(path, '?') ? "&" : "?";
	AUTO_FREE char *url = format_text(
		"%s%s%s%.*s", host->transport == TRANSPORT_TCP ? host->address : "http://localhost",
		path, request->query.size ? joint : "", (int)request->query.size,
		request->query.size ? (const char *)request->query.data : "");
	CURL *handle = transfer->handle = curl_easy_init();
	transfer->request = request;
	transfer->may_time_out = request->may_time_out && host->transport == TRANSPORT_TCP;
	int64_t timeout =
		MIN(client->options->timeout, transfer->may_time_out ? BRIEF_TIMEOUT : DAY);

	curl_easy_setopt(handle, CURLOPT_URL, url);
	curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
	curl_easy_setopt(handle, CURLOPT_USERAGENT, USER_AGENT);
	curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->detail);
	curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
	set_timeout(handle, timeout + request->wait, request->open_body);
	/* Closing a connection would end its capture, so keep idle connections open. */
	curl_easy_setopt(handle, CURLOPT_MAXAGE_CONN, (long)(DAY / SECOND));
	if (request->sums_addresses)
		curl_easy_setopt(handle, CURLOPT_HTTPHEADER, &sum_addresses);
	if (request->post)
		curl_easy_setopt(handle, CURLOPT_POSTFIELDS, "");
	if (host->transport == TRANSPORT_TCP)
		set_tcp_options(client, handle);
	else
		set_socket_options(host, handle);
	curl_multi_add_handle(client->multi, handle);
}

static void finish(struct client *client, CURL *handle, CURLcode result)
{
	struct transfer *transfer;
	const char *content_type = NULL;

	curl_easy_getinfo(handle, CURLINFO_PRIVATE, &transfer);
	struct host *host = transfer->host;
	/* The daemon may reset the connection after a complete error reply: keep that reply. */
	if (result == CURLE_RECV_ERROR && info_of(transfer, CURLINFO_RESPONSE_CODE) >= 400 &&
	    text_ends_with(buffer_text(&host->body), "\n"))
		result = CURLE_OK;
	if (result != CURLE_OK) {
		if (result != CURLE_OPERATION_TIMEDOUT || !transfer->may_time_out)
			host->status = explain_failure(client, transfer, result);
	} else {
		curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &host->http_status);
		curl_easy_getinfo(handle, CURLINFO_CONTENT_TYPE, &content_type);
		host->content_type = content_type ? copy_text(content_type) : NULL;
		if (host->http_status / 100 != 2)
			host->status = explain_refusal(client, host);
	}
	curl_multi_remove_handle(client->multi, handle);
	curl_easy_cleanup(handle);
}

void transfer_all(struct client *client, const struct request *request)
{
	AUTO_FREE struct transfer *transfers = allocate(client->hosts.count, sizeof(*transfers));
	int count;

	if (!client->multi) {
		curl_global_init(CURL_GLOBAL_DEFAULT);
		client->multi = curl_multi_init();
		curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS,
		                  (long)client->hosts.count + 1);
	}
	for (size_t i = 0; i < client->hosts.count; i++) {
		struct host *host = transfers[i].host = &client->hosts.items[i];
		if (host->status == 0 && host->transport == TRANSPORT_SSH)
			host->status = tunnel_prepare(&host->tunnel, &host->error);
		if (host->status == 0)
			start(client, request, &transfers[i]);
	}
	while (curl_multi_perform(client->multi, &count) == CURLM_OK && count > 0) {
		for (size_t i = 0; i < client->hosts.count; i++) {
			struct host *host = &client->hosts.items[i];
			tunnel_serve(&host->tunnel, host->address, host->remote_socket);
		}
		curl_multi_poll(client->multi, NULL, 0, 1000, NULL);
	}
	for (CURLMsg *done; (done = curl_multi_info_read(client->multi, &count));)
		finish(client, done->easy_handle, done->data.result);
}
