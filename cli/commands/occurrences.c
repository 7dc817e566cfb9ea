/* The commands that list single stalls and events. */
#include "analysis/events.h"
#include "analysis/stalls.h"
#include "commands/coverage.h"
#include "output/json_fields.h"
#include "report/measure.h"

#define USUAL_ROWS "30"
#define TIME_WIDTH ((int)sizeof("2026-12-25 14:05:30.250") - 1)

struct occurrences_options {
	struct history_request asked;
	struct stalls_request stalls;
	struct events_request events;
	bool stacks, json;
};

static const struct option_group printing_group = {
	"How to show them",
	(const struct option_spec[]){
		{"stacks", .help = "each with its whole stack",
                 FIELD(option_flag, occurrences_options, stacks)},
		{"json", .help = "print JSON", FIELD(option_flag, occurrences_options, json)},
		{0},
	},
};

/* Prints the "where" frames and ends the line. With --stacks, the whole stack follows. */
static void print_place(json_t *item, const struct occurrences_options *options)
{
	json_t *stack = json_object_get(item, "stack");
	json_t *name;
	size_t i;

	json_array_foreach(json_object_get(item, "where"), i, name)
		printf("%s%s", i ? " < " : "", clean_text_of(name).text);
	putchar('\n');
	for (i = json_array_size(stack); options->stacks && i-- > 0;)
		printf("    %s\n", clean_text_of(json_array_get(stack, i)).text);
}

static void print_rest(json_t *answer, const char *key)
{
	double rest =
		number_of(answer, "found") - (double)json_array_size(json_object_get(answer, key));

	if (number_of(answer, "found") == 0)
		printf("No %s.\n", key);
	else if (rest > 0)
		printf("and %s more (--limit shows more)\n", format_count(rest).text);
}

static void print_stalls(json_t *answer, void *options)
{
	json_t *stall;
	size_t i;

	json_array_foreach(json_object_get(answer, "stalls"), i, stall) {
		if (!i)
			printf("%-*s %9s  %-8s %7s %7s  %-15s  %s\n", TIME_WIDTH, "START", "LENGTH",
			       "STATE", "PID", "TID", "THREAD", "WHERE");
		printf("%-*s %9s%c %-8s %7.0f %7.0f  %-15s  ", TIME_WIDTH,
		       format_local_time(nanoseconds_of(stall, "time")).text,
		       format_waited(number_of(stall, "seconds") * SECOND).text,
		       json_is_true(json_object_get(stall, "ended")) ? ' ' : '+',
		       text_of(stall, "state").text, number_of(stall, "pid"),
		       number_of(stall, "tid"), text_of(stall, "thread").text);
		if (*text_of(stall, "trace_id").text)
			printf("trace %s, ", text_of(stall, "trace_id").text);
		print_place(stall, options);
	}
	print_rest(answer, "stalls");
}

static void print_details(json_t *event)
{
	if (*text_of(event, "pod_name").text)
		printf("pod %s/%s, ", text_of(event, "namespace").text,
		       text_of(event, "pod_name").text);
	else if (*text_of(event, "container_name").text)
		printf("container %s, ", text_of(event, "container_name").text);
	else if (*text_of(event, "container").text)
		printf("container %.12s, ", text_of(event, "container").text);
	else if (*text_of(event, "unit").text)
		printf("%s, ", text_of(event, "unit").text);
	if (json_object_get(event, "signal"))
		printf("%s", text_of(event, "signal").text);
	else if (json_object_get(event, "resident_bytes"))
		printf("%s resident", format_size(number_of(event, "resident_bytes")).text);
	else
		printf("%s", text_of(event, "path").text);
	if (json_object_get(event, "earlier_build_id"))
		printf(", build %.12s after %.12s", text_of(event, "build_id").text,
		       text_of(event, "earlier_build_id").text);
	if (json_array_size(json_object_get(event, "where")))
		printf(" in ");
}

static void print_events(json_t *answer, void *options)
{
	json_t *event;
	size_t i;

	json_array_foreach(json_object_get(answer, "events"), i, event) {
		if (!i)
			printf("%-*s  %-9s %7s  %-15s  %s\n", TIME_WIDTH, "TIME", "KIND", "PID",
			       "COMM", "WHAT");
		printf("%-*s  %-9s %7.0f  %-15s  ", TIME_WIDTH,
		       format_local_time(nanoseconds_of(event, "time")).text,
		       text_of(event, "kind").text, number_of(event, "pid"),
		       text_of(event, "comm").text);
		print_details(event);
		print_place(event, options);
	}
	print_rest(answer, "events");
}

static int list(struct invocation *call, struct occurrences_options *options,
                struct request *request, void (*print)(json_t *answer, void *options),
                struct error *error)
{
	TRY(client_fetch_json(&call->client, request, error));
	say(call, "%s", format_span(options->asked.span).text);
	client_print(&call->client, options->json, print, options);
	say_notes(call);
	return 0;
}

static int run_stalls(struct invocation *call, void *untyped, struct error *error)
{
	struct occurrences_options *options = untyped;
	AUTO_REQUEST struct request request = {"/v1/stalls"};

	TRY(request_add_history(&request, call, &options->asked, &stalls_options, error));
	if (!options->json && !arguments_have(&call->arguments, "limit"))
		request_add(&request, "limit", USUAL_ROWS);
	return list(call, options, &request, print_stalls, error);
}

const struct command stalls_command = {
	.name = "stalls",
	.summary = "single long waits and long runs, the longest first",
	.usage = "[RANGE] [OPTION]...",
	.description =
		"Lists waits of 50 ms or more that were not for work, and runs that were far\n"
		"longer than their thread's usual one. The range is by default the last five\n"
		"minutes. A + marks a stall that had not ended when it was last seen.\n",
	.examples = "  emberctl stalls --unit redis --last 1h\n"
		    "  emberctl stalls 03:12+1m --state lock,disk --min 1s --stacks\n"
		    "  emberctl stalls -p 1234 --json | jq '.stalls[0].stack'\n",
	.options_size = sizeof(struct occurrences_options),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			{&stalls_options, offsetof(struct occurrences_options, stalls)},
			{&printing_group},
			{0},
		},
	.max_operands = 1,
	.run = run_stalls,
};

static int run_events(struct invocation *call, void *untyped, struct error *error)
{
	struct occurrences_options *options = untyped;
	AUTO_REQUEST struct request request = {"/v1/events"};

	TRY(request_add_history(&request, call, &options->asked, &events_options, error));
	return list(call, options, &request, print_events, error);
}

const struct command events_command = {
	.name = "events",
	.summary = "OOM kills, crashes, starts and new builds",
	.usage = "[RANGE] [OPTION]...",
	.description = "Lists processes that were killed for memory or crashed, and units and\n"
		       "containers that started. The range is by default the last five minutes.\n",
	.examples = "  emberctl events --last 1d\n"
		    "  emberctl events --last 7d --kind crash --stacks\n"
		    "  emberctl events --unit api --last 7d --kind new_build --json\n",
	.options_size = sizeof(struct occurrences_options),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			{&events_options, offsetof(struct occurrences_options, events)},
			{&printing_group},
			{0},
		},
	.max_operands = 1,
	.run = run_events,
};
