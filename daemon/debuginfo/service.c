#include "debuginfo/service.h"

#include <sys/socket.h>

#include "base/text.h"
#include "profile/encoding.h"

#define MAX_ENCODED_PROFILE (256 * MIB)

static int read_urls(const struct option_spec *spec, const char *text, void *field,
                     struct error *error)
{
	for (const char *url = text + strspn(text, " "); *url; url += strspn(url, " ")) {
		int length = strcspn(url, " ");

		if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
			return fail(error, -EINVAL,
			            "'%.*s' is not a URL: start it with http:// or https://",
			            length, url);
		url += length;
	}
	return option_text.parse(spec, text, field, error);
}

const struct option_type option_debuginfod_urls = {read_urls, free_scoped};

const struct option_group symbol_options = {
	"symbols",
	(const struct option_spec[]){
		{"debuginfod", .argument = "URL...", .help = "servers to fetch debug files from",
                 FIELD(option_debuginfod_urls, symbol_settings, debuginfod)},
		{"debuginfod_cache_size", .argument = "SIZE",
                 .help = "of the fetched files that are kept in the data folder", .initial = "1G",
                 FIELD(option_size, symbol_settings, debuginfod_cache_size), .min = MIB},
		{0},
	},
};

/* A message is a byte that says whether lines are wanted, then a profile, then EOF. */
static int send_profile(int socket, const struct profile *profile, bool with_lines,
                        struct error *error)
{
	AUTO_BUFFER struct buffer message = {0};

	buffer_append(&message, &with_lines, 1);
	profile_encode(profile, &message);
	for (size_t done = 0; done < message.size;) {
		ssize_t sent = TEMP_FAILURE_RETRY(
			send(socket, message.data + done, message.size - done, MSG_NOSIGNAL));
		if (sent < 0)
			return fail(error, -EPIPE, "the other side left early");
		done += sent;
	}
	shutdown(socket, SHUT_WR);
	return 0;
}

static int receive_profile(int socket, struct profile **ret, bool *ret_with_lines,
                           struct error *error)
{
	AUTO_BUFFER struct buffer message = {0};

	int status = buffer_read(&message, socket, MAX_ENCODED_PROFILE);

	if (status < 0 || message.size == 0)
		return fail(error, status == -EAGAIN ? -ETIME : -EPIPE, "no profile came");
	*ret_with_lines = message.data[0];
	return profile_decode(message.data + 1, message.size - 1, ret, error);
}

int enrichment_ask(int socket, const struct profile *profile, bool with_lines, struct profile **ret,
                   struct error *error)
{
	TRY(send_profile(socket, profile, with_lines, error));
	return receive_profile(socket, ret, &with_lines, error);
}

int enrichment_serve(int socket, const struct places *places, struct error *error)
{
	AUTO(profile_destroy) struct profile *profile = NULL;
	bool with_lines;

	TRY(receive_profile(socket, &profile, &with_lines, error));
	AUTO(profile_destroy) struct profile *result = profile_enrich(profile, places, with_lines);
	/* Ignore a failed send: the query has given up, but the downloads will serve the next. */
	send_profile(socket, result, with_lines, error);
	return 0;
}
