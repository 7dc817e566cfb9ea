#include "analysis/explain/explain.h"

#include "commands/coverage.h"
#include "output/json_fields.h"

struct explain_command_options {
	struct history_request asked;
	struct explain_request request;
	bool json;
};

/* Prints a suggested command, followed by the user's options that select the daemon. */
static void print_command(const struct invocation *call, const char *command)
{
	AUTO_BUFFER struct buffer daemon = {0};

	for (size_t i = 0; i < call->arguments.given.count; i++) {
		const struct given_option *given = &call->arguments.given.items[i];
		if (given->group == &client_options_group)
			repeat_option(&daemon, given);
	}
	printf("   %s%s\n", command, buffer_text(&daemon));
}

static struct span span_of(json_t *object)
{
	return (struct span){nanoseconds_of(object, "from"), nanoseconds_of(object, "to")};
}

static void print_findings(json_t *answer, void *call)
{
	json_t *finding;
	size_t i;

	json_array_foreach(json_object_get(answer, "findings"), i, finding) {
		struct span moment = span_of(finding);
		if (span_is_empty(moment))
			printf("%zu. %s\n", i + 1, text_of(finding, "summary").text);
		else
			printf("%s, for %s: %s\n", format_local_time(moment.start).text,
			       format_duration(MAX((moment.end - moment.start) / SECOND, 1) *
			                       SECOND)
			               .text,
			       text_of(finding, "summary").text);
		print_command(call, text_of(finding, "command").text);
	}
	if (json_object_get(answer, "summary"))
		puts(text_of(answer, "summary").text);
}

static int run(struct invocation *call, void *untyped, struct error *error)
{
	struct explain_command_options *options = untyped;
	AUTO_REQUEST struct request request = {"/v1/explain"};
	struct span baseline = {0};

	if (!call->arguments.operands.count &&
	    explain_searches(&options->asked.range, &options->request)) {
		if (options->asked.range.last)
			request_add(&request, "last", "%.9f",
			            (double)options->asked.range.last / SECOND);
		if (options->asked.range.to) {
			TRY(range_resolve(&options->asked.range, wall_now(), &options->asked.span,
			                  error));
			request_add(&request, "to", "%s",
			            format_unix_time(options->asked.span.end).text);
		}
		request_forward(&request, call, NULL);
	} else {
		TRY(request_add_history(&request, call, &options->asked, NULL, error));
	}
	if (options->request.baseline) {
		TRY(range_parse(options->request.baseline, wall_now(), &baseline, error));
		request_add(&request, "baseline", "%s..%s", format_unix_time(baseline.start).text,
		            format_unix_time(baseline.end).text);
	}
	TRY(client_fetch_json(&call->client, &request, error));

	json_t *first = call->client.hosts.items->json;
	baseline = span_of(json_object_get(first, "baseline"));
	if (first)
		say(call, "%s%s%s", format_span(span_of(first)).text,
		    span_is_empty(baseline) ? "" : ", against ",
		    span_is_empty(baseline) ? "" : format_span(baseline).text);
	client_print(&call->client, options->json, print_findings, call);
	say_notes(call);
	return 0;
}

const struct command explain_command = {
	.name = "explain",
	.summary = "what was unusual, and why: start here",
	.usage = "[RANGE] [OPTION]...",
	.description =
		"Compares a range with the time before it: CPU use, waiting, stalls, memory and\n"
		"events. It gives up to five findings, the largest first, each with the command\n"
		"that shows more. Without a range it finds the most unusual moments of the last\n"
		"day, or of --last D, and explains each in a line.\n",
	.examples = "  emberctl explain\n"
		    "  emberctl explain --last 2h --unit api\n"
		    "  emberctl explain 03:12+2m\n"
		    "  emberctl explain -5m..now --baseline -1d+5m --json\n",
	.options_size = sizeof(struct explain_command_options),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			{&explain_options, offsetof(struct explain_command_options, request)},
			{&json_options, offsetof(struct explain_command_options, json)},
			{0},
		},
	.max_operands = 1,
	.run = run,
};
