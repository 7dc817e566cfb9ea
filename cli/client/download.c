#include "client/download.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/host_name.h"
#include "base/text.h"
#include "base/units.h"
#include "client/transfer.h"
#include "client/url.h"
#include "profile/key_values.h"

#define MAX_DOWNLOAD (256 * MIB)
#define MAX_REDIRECTS 10L
#define MAX_QUOTED 300
#define GO_ROUTES "/debug/pprof/"
#define GO_CPU_DURATION (30 * SECOND) /* Go's default, without ?seconds=. */

void downloads_deinit(struct downloads *downloads)
{
	for (size_t i = 0; i < downloads->count; i++) {
		free(downloads->items[i].name);
		free(downloads->items[i].url);
		close_scoped(&downloads->items[i].body);
	}
	free(downloads->items);
}

/* NULL for a path. As in pprof, "host:6060/debug/pprof/heap" and ":6060/..." need no scheme. */
static char *as_url(const char *word)
{
	size_t first = strcspn(word, "/");

	if (access(word, F_OK) == 0 || !memchr(word, ':', first))
		return NULL;
	if (text_starts_with(word + first - 1, "://"))
		return copy_text(word);
	if (text_starts_with(word + first, GO_ROUTES))
		return format_text("http://%s%s", *word == ':' ? "localhost" : "", word);
	return NULL;
}

static int64_t duration_of(CURLU *url)
{
	AUTO_FREE char *path = url_part(url, CURLUPART_PATH);
	AUTO_FREE char *query = url_part(url, CURLUPART_QUERY);
	AUTO_FREE char *seconds = key_values_find(query ?: "", "seconds");
	int64_t duration;

	if (seconds && parse_duration(seconds, &duration) && duration > 0)
		return MIN(duration, DAY);
	return path && text_ends_with(path, GO_ROUTES "profile") ? GO_CPU_DURATION : 0;
}

int downloads_add(struct downloads *downloads, const char *word, struct error *error)
{
	AUTO(curl_url_cleanup) CURLU *parsed = curl_url();
	char *url = as_url(word);
	char *name = url ? url_without_credentials(url) : copy_text(word);

	VECTOR_PUSH(*downloads, (struct download){name, url, .body = -1});
	if (!url)
		return 0;
	if (strncasecmp(url, "http:", 5) != 0 && strncasecmp(url, "https:", 6) != 0)
		return fail(error, -EINVAL,
		            "%s cannot be fetched: give an http:// or https:// URL, or a file",
		            name);
	if (curl_url_set(parsed, CURLUPART_URL, url, 0) != CURLUE_OK)
		return fail(error, -EINVAL,
		            "%s is not a valid URL: write it like http://localhost:6060" GO_ROUTES
		            "heap, with %%XX for special characters",
		            name);
	downloads->items[downloads->count - 1].duration = duration_of(parsed);
	return 0;
}

struct fetch {
	struct download *download;
	char *host, *port;
	CURL *handle; /* While it is under way. */
	bool is_done;
	size_t size;
	int write_error;
	char detail[CURL_ERROR_SIZE];
};

static size_t receive(char *bytes, size_t one, size_t size, void *context)
{
	struct fetch *fetch = context;

	fetch->size += size;
	if (fetch->size > MAX_DOWNLOAD)
		return 0;
	errno = ENOSPC;
	if (write(fetch->download->body, bytes, size) == (ssize_t)size)
		return size;
	fetch->write_error = errno;
	return 0;
}

static int start(struct fetch *fetch, const struct client_options *options, CURLM *multi,
                 struct error *error)
{
	struct download *download = fetch->download;
	bool is_secure = strncasecmp(download->url, "https:", 6) == 0;

	download->body = memfd_create("download", MFD_CLOEXEC);
	if (download->body < 0)
		return fail(error, -EIO, "cannot hold %s (%s): raise ulimit -n, or give fewer URLs",
		            download->name, strerror(errno));

	CURL *handle = fetch->handle = curl_easy_init();
	curl_easy_setopt(handle, CURLOPT_URL, download->url);
	curl_easy_setopt(handle, CURLOPT_PRIVATE, fetch);
	curl_easy_setopt(handle, CURLOPT_USERAGENT, USER_AGENT);
	curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, fetch->detail);
	curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(handle, CURLOPT_WRITEDATA, fetch);
	curl_easy_setopt(handle, CURLOPT_MAXFILESIZE, (long)MAX_DOWNLOAD);
	curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS,
	                 (long)((options->timeout + download->duration) / MILLISECOND));
	curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(handle, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
	curl_easy_setopt(handle, CURLOPT_REDIR_PROTOCOLS_STR, is_secure ? "https" : "http,https");
	/* Bypass any proxy, which would take localhost to mean its own machine. */
	if (host_is_loopback(fetch->host))
		curl_easy_setopt(handle, CURLOPT_PROXY, "");
	transfer_set_network_options(options, handle);
	curl_multi_add_handle(multi, handle);
	return 0;
}

static const char *remedy_for(CURLcode result)
{
	switch (result) {
	case CURLE_COULDNT_CONNECT:
		return "check that the program is running, and serves profiles on that port";
	case CURLE_SSL_CONNECT_ERROR:
		return "if the server speaks plain text, write http://";
	case CURLE_UNSUPPORTED_PROTOCOL:
		return "the server must speak HTTP, and redirect only to https:// or from http:// "
		       "to "
		       "http://";
	default:
		return transfer_common_remedy(result) ?: "check the URL, and the server's log";
	}
}

static int explain_failure(const struct fetch *fetch, const struct client_options *options,
                           CURLcode result, struct error *error)
{
	const char *name = fetch->download->name;

	if (result == CURLE_FILESIZE_EXCEEDED || fetch->size > MAX_DOWNLOAD)
		return fail(
			error, -EFBIG,
			"%s is over %s: if it is a profile, save it with curl and give the file",
			name, format_size(MAX_DOWNLOAD).text);
	if (fetch->write_error)
		return fail(error, -EIO,
		            "cannot hold %s (%s): free some memory, or raise ulimit -f", name,
		            strerror(fetch->write_error));
	if (result == CURLE_OPERATION_TIMEDOUT)
		return fail(
			error, -ETIMEDOUT,
			"timed out fetching %s: check that the server is up, or raise --timeout "
			"from %s",
			name, format_duration(options->timeout).text);
	return fail(error, -EIO, "cannot fetch %s (%s): %s", name,
	            *fetch->detail ? fetch->detail : curl_easy_strerror(result),
	            remedy_for(result));
}

static const char *remedy_for_status(long status)
{
	if (status == 401 || status == 403)
		return "write user:password@ before the host, or ask emberd with --host; its token "
		       "is "
		       "not sent to a URL";
	if (status == 404)
		return "check the path; a Go program must import net/http/pprof";
	return "check the URL and the server's log, or try again";
}

static int check_answer(const struct fetch *fetch, struct error *error)
{
	const char *name = fetch->download->name;
	char head[MAX_QUOTED + 1] = "";
	char quoted[MAX_QUOTED];
	const char *type = NULL;
	long status = 0;

	curl_easy_getinfo(fetch->handle, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(fetch->handle, CURLINFO_CONTENT_TYPE, &type);
	head[MAX(pread(fetch->download->body, head, MAX_QUOTED, 0), 0)] = '\0';

	const char *text = head + strspn(head, " \t\r\n");
	bool is_page = *text == '<' && type && text_starts_with(type, "text/html");
	text_clean(quoted, sizeof(quoted), text, is_page ? 0 : strcspn(text, "\r\n"));
	if (status / 100 != 2)
		return fail(error, -EIO, "%s answered with HTTP %ld%s%s%s: %s", name, status,
		            *quoted ? " (" : "", quoted, *quoted ? ")" : "",
		            remedy_for_status(status));
	if (is_page)
		return fail(error, -EBADMSG,
		            "%s is a web page: give the URL of one profile, such as " GO_ROUTES
		            "heap",
		            name);
	lseek(fetch->download->body, 0, SEEK_SET);
	return 0;
}

struct fetches {
	CURLM *multi;
	struct fetch *items;
	size_t count, capacity;
};

static void release(struct fetches *fetches, struct fetch *fetch)
{
	if (!fetch->handle)
		return;
	curl_multi_remove_handle(fetches->multi, fetch->handle);
	curl_easy_cleanup(TAKE(fetch->handle));
}

static void fetches_deinit(struct fetches *fetches)
{
	for (size_t i = 0; i < fetches->count; i++) {
		release(fetches, &fetches->items[i]);
		free(fetches->items[i].host);
		free(fetches->items[i].port);
	}
	free(fetches->items);
	curl_multi_cleanup(fetches->multi);
}

static void add_fetch(struct fetches *fetches, struct download *download)
{
	AUTO(curl_url_cleanup) CURLU *url = curl_url();

	curl_url_set(url, CURLUPART_URL, download->url, 0);

	AUTO_FREE char *host = url_part(url, CURLUPART_HOST);
	VECTOR_PUSH(*fetches, (struct fetch){download, host_without_brackets(host ?: ""),
	                                     url_part(url, CURLUPART_PORT)});
}

static bool may_start(const struct fetches *fetches, const struct fetch *fetch)
{
	for (const struct fetch *earlier = fetches->items; earlier < fetch; earlier++)
		if (!earlier->is_done && strcasecmp(earlier->host, fetch->host) == 0 &&
		    text_equal(earlier->port ?: "", fetch->port ?: ""))
			return false;
	return !fetch->handle && !fetch->is_done;
}

/* Waits for one transfer to end. */
static int finish_one(struct fetches *fetches, const struct client_options *options,
                      struct error *error)
{
	struct fetch *fetch;
	CURLMsg *done;
	int count;

	while (!(done = curl_multi_info_read(fetches->multi, &count))) {
		curl_multi_poll(fetches->multi, NULL, 0, 1000, NULL);
		CURLMcode code = curl_multi_perform(fetches->multi, &count);
		if (code != CURLM_OK)
			return fail(error, -EIO, "libcurl failed (%s): try again",
			            curl_multi_strerror(code));
	}
	curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &fetch);
	if (done->data.result != CURLE_OK)
		return explain_failure(fetch, options, done->data.result, error);
	TRY(check_answer(fetch, error));
	release(fetches, fetch);
	fetch->is_done = true;
	return 0;
}

int downloads_fetch(struct downloads *downloads, const struct client_options *options,
                    struct error *error)
{
	__attribute__((cleanup(fetches_deinit))) struct fetches fetches = {0};

	for (size_t i = 0; i < downloads->count; i++)
		if (downloads->items[i].url)
			add_fetch(&fetches, &downloads->items[i]);
	if (fetches.count == 0)
		return 0;
	curl_global_init(CURL_GLOBAL_DEFAULT);
	fetches.multi = curl_multi_init();
	for (size_t left = fetches.count; left > 0; left--) {
		for (size_t i = 0; i < fetches.count; i++)
			if (may_start(&fetches, &fetches.items[i]))
				TRY(start(&fetches.items[i], options, fetches.multi, error));
		TRY(finish_one(&fetches, options, error));
	}
	return 0;
}
