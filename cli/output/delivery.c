#include "output/delivery.h"

#include "base/text.h"
#include "output/hints.h"
#include "output/output_file.h"
#include "report/summary.h"

#define HOST_MARK "{host}"

const struct option_group delivery_options_group = {
	"Where to write",
	(const struct option_spec[]){
		{"output", .letter = 'o', .argument = "FILE",
                 .help = "instead of stdout; its ending implies the format, and " HOST_MARK
                         " gives each host a file",
                 FIELD(option_text, delivery, path)},
		{"summary", .argument = "FILE",
                 .help = "the line on quality as JSON, for each host",
                 FIELD(option_text, delivery, summary_path)},
		{"fail-empty", .help = "exit with 1 if no sample matched",
                 FIELD(option_flag, delivery, fail_empty)},
		{0},
	},
};

bool delivery_is_split(const struct delivery *delivery)
{
	return delivery->path && strstr(delivery->path, HOST_MARK);
}

char *delivery_path_for_host(const struct delivery *delivery, const char *host)
{
	const char *pattern = delivery->path;
	struct buffer path = {0};

	for (const char *mark; (mark = strstr(pattern, HOST_MARK));) {
		buffer_append(&path, pattern, mark - pattern);
		buffer_append(&path, host, strlen(host));
		pattern = mark + strlen(HOST_MARK);
	}
	buffer_append(&path, pattern, strlen(pattern));
	return buffer_text(&path);
}

int delivery_prepare(struct delivery *delivery, const char *fallback, struct error *error)
{
	bool to_stdout = is_standard_output(delivery->path);

	TRY(output_settle(&delivery->output, to_stdout ? NULL : delivery->path, fallback, error));
	if (to_stdout && delivery->output.format->binary && isatty(STDOUT_FILENO))
		return fail(error, -EINVAL,
		            "%s is a binary format, and stdout is a terminal: give -o FILE",
		            delivery->output.format->name);
	if (delivery->summary_path)
		TRY(output_file_check(delivery->summary_path, error));
	/* If {host} is in a folder's name, the path cannot be checked until the host is known. */
	const char *mark = to_stdout ? NULL : strstr(delivery->path, HOST_MARK);
	return mark && strchr(mark, '/') ? 0 : output_file_check(delivery->path, error);
}

void delivery_shape_request(const struct delivery *delivery, struct request *request)
{
	if (!output_needs_times(&delivery->output))
		request_add(request, "sum-times", "true");
	if (!(output_labels(&delivery->output) & (1U << LABEL_TID | 1U << LABEL_CPU)))
		request_add(request, "sum-threads", "true");
	if (delivery->output.format->shows_threads)
		request_add(request, "with-events", "true");
	if (output_needs_lines(&delivery->output))
		request_add(request, "lines", "true");
	request->sums_addresses = !output_needs_addresses(&delivery->output);
}

/* Returns 1, or 0 if there was no sample to show. */
static int write_profile(const struct invocation *call, const struct delivery *delivery,
                         const char *path, const struct profile *profile, struct error *error)
{
	AUTO_OUTPUT_FILE struct output_file file = {0};

	TRY(output_file_open(&file, path, error));
	int shown = output_write(profile, &delivery->output, file.stream, error);
	TRY(shown);
	TRY(output_file_commit(&file, error));
	for (size_t i = 0; i < profile->notes.count; i++)
		say(call, "note: %s", profile_string(profile, profile->notes.items[i]));
	say_hints(call, &delivery->output, profile);
	say(call, "%s%s%s", delivery_is_split(delivery) ? path : "",
	    delivery_is_split(delivery) ? ": " : "", summary_line(profile).text);
	return shown;
}

int delivery_conclude(const struct invocation *call, const struct delivery *delivery,
                      struct summary *summary, int shown, struct error *error)
{
	static const char nothing[] = "no samples matched: widen the selection, the filters or the "
				      "time";
	struct error summary_error;

	if (summary_write(summary, &summary_error) < 0 && shown >= 0)
		return fail(error, -EIO, "%s", summary_error.message);
	TRY(shown);

	if (!shown && delivery->fail_empty)
		return fail(error, -ENODATA, "%s", nothing);
	if (!shown)
		say(call, "%s", nothing);
	return 0;
}

int deliver(const struct invocation *call, const struct delivery *delivery,
            const struct profile *profile, struct error *error)
{
	AUTO_SUMMARY struct summary summary = {delivery->summary_path};

	if (delivery_is_split(delivery))
		return fail(error, -EINVAL,
		            HOST_MARK " stands for a host that is asked: use --by host here");
	summary_add(&summary, NULL, profile, NULL);
	return delivery_conclude(call, delivery, &summary,
	                         write_profile(call, delivery, delivery->path, profile, error),
	                         error);
}

static int write_hosts(struct invocation *call, const struct delivery *delivery,
                       struct error *error)
{
	AUTO(profile_destroy) struct profile *merged = NULL;
	int shown = 0;
	int failure = 0;

	if (!delivery_is_split(delivery)) {
		TRY(client_merge_profiles(&call->client, &merged, error));
		return write_profile(call, delivery, delivery->path, merged, error);
	}
	for (size_t i = 0; i < call->client.hosts.count; i++) {
		const struct host *host = &call->client.hosts.items[i];
		if (!host->profile)
			continue;
		AUTO_FREE char *path = delivery_path_for_host(delivery, host->name);
		int status = write_profile(call, delivery, path, host->profile, error);
		failure = MIN(failure, status);
		shown = MAX(shown, status);
	}
	return failure ?: shown;
}

int deliver_from_hosts(struct invocation *call, const struct delivery *delivery, int fetched,
                       struct error *error)
{
	AUTO_SUMMARY struct summary summary = {delivery->summary_path};

	for (size_t i = 0; i < call->client.hosts.count; i++) {
		const struct host *host = &call->client.hosts.items[i];
		summary_add(&summary, host->name, host->profile,
		            host->status < 0 ? host->error.message : NULL);
	}
	return delivery_conclude(call, delivery, &summary,
	                         fetched < 0 ? fetched : write_hosts(call, delivery, error), error);
}
