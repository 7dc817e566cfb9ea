#include <time.h>

#include "commands/coverage.h"
#include "model/thread_state.h"
#include "output/json_fields.h"
#include "report/threads.h"

#define MOST_THREADS_NAMED 8

struct threads_command_options {
	struct history_request asked;
	struct threads_request request;
	int64_t interval;
	bool json;
};

static const struct option_group printing_group = {
	"How to show it",
	(const struct option_spec[]){
		{"interval", .argument = "D",
                 .help = "a table for each D, until Ctrl-C or for --seconds",
                 .min = 100 * MILLISECOND, .max = HOUR,
                 FIELD(option_duration, threads_command_options, interval)},
		{"json", .help = "print JSON", FIELD(option_flag, threads_command_options, json)},
		{0},
	},
};

static void print_share(const char *heading, double share)
{
	int width = MAX((int)strlen(heading), 5);

	if (share < 0.05)
		printf(" %*s", width, "-");
	else
		printf(" %*.1f", width, share);
}

static void print_states(json_t *answer, void *context)
{
	time_t from = nanoseconds_of(answer, "from") / SECOND;
	char clock[16];
	json_t *thread;
	size_t i;

	strftime(clock, sizeof(clock), "%H:%M:%S", localtime(&from));
	printf("%s, %.1f s, in percent of each thread's time\n%7s %7s", clock,
	       number_of(answer, "seconds"), "pid", "tid");
	for (int state = STATE_USER; state < STATE_COUNT; state++)
		printf(" %5s", thread_state_names[state]);
	puts(" throttled  thread");
	json_array_foreach(json_object_get(answer, "threads"), i, thread) {
		printf("%7.0f %7.0f", number_of(thread, "pid"), number_of(thread, "tid"));
		for (int state = STATE_USER; state < STATE_COUNT; state++)
			print_share(thread_state_names[state],
			            number_of(json_object_get(thread, "percent"),
			                      thread_state_names[state]));
		print_share("throttled", number_of(thread, "throttled_percent"));
		printf("  %s\n", text_of(thread, "thread").text);
	}
}

static void print_place(json_t *place)
{
	json_t *threads = json_object_get(place, "threads");
	size_t count = json_array_size(threads);
	json_t *item = json_array_get(threads, 0);
	size_t i;

	printf("%zu thread%s of %s (pid %.0f), state %s:", count, count == 1 ? "" : "s",
	       text_of(item, "comm").text, number_of(item, "pid"), text_of(place, "state").text);
	for (i = 0; i < MIN(count, MOST_THREADS_NAMED); i++) {
		item = json_array_get(threads, i);
		printf("%s %.0f %s", i ? "," : "", number_of(item, "tid"),
		       text_of(item, "thread").text);
	}
	if (count > MOST_THREADS_NAMED)
		printf(" and %zu more", count - MOST_THREADS_NAMED);
	putchar('\n');
	json_array_foreach(json_object_get(place, "frames"), i, item)
		printf("    %s\n", clean_text_of(item).text);
}

static void print_stacks(json_t *answer, void *context)
{
	json_t *place;
	size_t i;

	json_array_foreach(json_object_get(answer, "stacks"), i, place) {
		if (i)
			putchar('\n');
		print_place(place);
	}
}

static void remark(json_t *answer, const struct invocation *call)
{
	json_t *note;
	size_t i;

	json_array_foreach(json_object_get(answer, "notes"), i, note)
		say(call, "note: %s", clean_text_of(note).text);
	if (number_of(answer, "samples_lost") > 0)
		say(call, "%s samples were lost: select fewer threads",
		    count_of(answer, "samples_lost").text);
	if (!json_array_size(json_object_get(answer, "threads")
	                             ?: json_object_get(answer, "stacks")))
		say(call, "no thread matched the selection");
}

/* A `duration` of 0 reads the history instead of sampling now. */
static int report(struct invocation *call, struct threads_command_options *options,
                  int64_t duration, struct error *error)
{
	AUTO_REQUEST struct request request = {"/v1/threads", .wait = duration,
	                                       .retry_failed = true};

	if (options->request.stacks)
		request_add(&request, "stacks", "true");
	else if (duration)
		request_add(&request, "seconds", "%.9f", (double)duration / SECOND);
	if (duration)
		request_forward(&request, call, NULL);
	else
		TRY(request_add_history(&request, call, &options->asked, NULL, error));
	TRY(client_fetch_json(&call->client, &request, error));
	client_print(&call->client, options->json,
	             options->request.stacks ? print_stacks : print_states, NULL);
	fflush(stdout);
	for (size_t i = 0; i < call->client.hosts.count; i++)
		if (call->client.hosts.items[i].json)
			remark(call->client.hosts.items[i].json, call);
	return 0;
}

static int run(struct invocation *call, void *untyped, struct error *error)
{
	struct threads_command_options *options = untyped;
	bool has_end = arguments_have(&call->arguments, "seconds");
	int64_t interval = options->interval;

	if (call->arguments.operands.count || range_is_given(&options->asked.range)) {
		if (has_end || interval)
			return fail(error, -EINVAL,
			            "--seconds and --interval watch from now on: leave them out, "
			            "or the range");
		TRY(threads_check_range(&options->request, error));
		return report(call, options, 0, error);
	}
	if (!interval && has_end && options->request.stacks)
		return fail(error, -EINVAL,
		            "--stacks shows one moment: leave out --seconds, or add --interval");
	if (!interval)
		return report(call, options, options->request.duration, error);
	int64_t rounds = has_end ? howmany(options->request.duration, interval) : INT64_MAX;
	for (int64_t round = 0; round < rounds && !ferror(stdout); round++) {
		if (round && options->request.stacks)
			nanosleep(&(struct timespec){interval / SECOND, interval % SECOND}, NULL);
		if (round && !options->json)
			putchar('\n');
		TRY(report(call, options, interval, error));
	}
	return 0;
}

const struct command threads_command = {
	.name = "threads",
	.summary = "where each thread's time goes, or every stack now",
	.usage = "[RANGE] [OPTION]...",
	.description =
		"Shows the share of each thread's time in nine states, and how much of its\n"
		"runnable time was throttling by a cgroup's CPU limit. With --stacks it prints\n"
		"every thread's stack, equal ones grouped, without stopping the process.\n"
		"With a range the shares come from the history; without, it watches.\n",
	.examples = "  emberctl threads -p 1234 --seconds 10\n"
		    "  emberctl threads --unit postgresql --interval 1\n"
		    "  emberctl threads 03:12+1m --unit postgresql\n"
		    "  emberctl threads -p 1234 --stacks\n",
	.options_size = sizeof(struct threads_command_options),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			{&threads_options, offsetof(struct threads_command_options, request)},
			{&printing_group},
			{0},
		},
	.max_operands = 1,
	.run = run,
};
