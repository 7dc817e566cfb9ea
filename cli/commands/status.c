#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "command.h"
#include "ember/recorder.h"
#include "output/json_fields.h"
#include "profile/range.h"

/* Rounded down, so that a few failures never show as 100.0%. */
static double percent_of(json_t *status, const char *good, const char *bad)
{
	double total = number_of(status, good) + number_of(status, bad);

	return total > 0 ? floor(1000 * number_of(status, good) / total) / 10 : 100;
}

static void print_reasons(json_t *status, const char *name)
{
	const char *separator = " (";
	const char *reason;
	json_t *count;

	json_object_foreach(json_object_get(status, name), reason, count) {
		char clean[64];
		text_clean(clean, sizeof(clean), reason, strlen(reason));
		printf("%s%s %s", separator, format_count(json_number_value(count)).text, clean);
		separator = ", ";
	}
	puts(*separator == ',' ? ")" : "");
}

static void print_sampling(json_t *status)
{
	if (json_is_false(json_object_get(status, "sampling")))
		puts("Trouble    the collector is not answering, so these figures are old: see the "
		     "log");
	printf("Sampler    %s", text_of(status, "sampler").text);
	if (*text_of(status, "sampler_reason").text)
		printf(": %s", text_of(status, "sampler_reason").text);
	printf("\nRate       %.0f Hz on %.0f CPUs", number_of(status, "frequency"),
	       number_of(status, "cpus"));
	if (number_of(status, "frequency") == 0)
		printf(", since always_on is false: only captures sample");
	else if (number_of(status, "frequency_asked") > number_of(status, "frequency"))
		printf(", lowered from %.0f Hz by max_samples_per_second",
		       number_of(status, "frequency_asked"));
	printf("\nSamples    %s, and %s lost", count_of(status, "samples").text,
	       count_of(status, "samples_lost").text);
	print_reasons(status, "lost_reasons");
	printf("Stacks     %.1f%% complete, %s truncated",
	       percent_of(status, "stacks_complete", "stacks_truncated"),
	       count_of(status, "stacks_truncated").text);
	print_reasons(status, "truncated_reasons");
	printf("Frames     %.1f%% named, %s unnamed",
	       percent_of(status, "frames_named", "frames_unnamed"),
	       count_of(status, "frames_unnamed").text);
	print_reasons(status, "unnamed_reasons");
}

static void print_recorder(json_t *parts)
{
	bool is_any_on = false;

	for (int i = 0; i < RECORDER_PART_COUNT; i++) {
		json_t *part = json_object_get(parts, recorder_part_name(i));
		if (!json_is_true(json_object_get(part, "on")))
			continue;
		printf("%s%s%s", is_any_on ? ", " : "Recorder   ", recorder_part_name(i),
		       json_is_true(json_object_get(part, "backed_off")) ? " (backed off)" : "");
		is_any_on = true;
	}
	if (is_any_on)
		putchar('\n');
	for (int i = 0; i < RECORDER_PART_COUNT; i++) {
		json_t *part = json_object_get(parts, recorder_part_name(i));
		if (json_is_false(json_object_get(part, "on")))
			printf("Recorder   no %s: %s\n", recorder_part_name(i),
			       text_of(part, "reason").text);
	}
}

static void print_problem_files(json_t *files)
{
	size_t index;
	json_t *file;

	json_array_foreach(files, index, file) {
		const char *trouble = "is corrupt, or has a table past the limits: build it again";
		if (text_equal(text_of(file, "reason").text, "stalled"))
			trouble = "cannot be read in time: check its file system";
		else if (text_equal(text_of(file, "reason").text, "too_slow"))
			trouble = "takes too much CPU time to name";
		printf("Trouble    %s %s\n", text_of(file, "path").text, trouble);
	}
}

static void print_history(json_t *history)
{
	struct span held = {nanoseconds_of(history, "from") / SECOND * SECOND,
	                    nanoseconds_of(history, "to") / SECOND * SECOND};
	bool in_memory = text_equal(text_of(history, "storage").text, "memory");

	printf("History    %s\n", span_is_empty(held) ? "nothing yet" : format_span(held).text);
	printf("Stored     %s %s, of at most %s and %s\n",
	       format_size(number_of(history, "bytes")).text, in_memory ? "in memory" : "on disk",
	       format_size(number_of(history, "max_bytes")).text,
	       format_duration(nanoseconds_of(history, "max_age_seconds")).text);
	if (*text_of(history, "error").text)
		printf("Trouble    %s\n", text_of(history, "error").text);
	if (number_of(history, "samples_dropped") > 0)
		printf("Trouble    %s samples were dropped from history while it could not be "
		       "saved\n",
		       count_of(history, "samples_dropped").text);
	if (number_of(history, "damaged") > 0)
		printf("Trouble    damaged parts of history: %s; see the log, and check the disk\n",
		       count_of(history, "damaged").text);
}

static void print_ceiling(json_t *status)
{
	json_t *memory = json_object_get(status, "memory");

	if (number_of(memory, "ceiling_bytes") == 0)
		return;
	printf("Ceiling    %s used of %s\n", format_size(number_of(memory, "used_bytes")).text,
	       format_size(number_of(memory, "ceiling_bytes")).text);
	printf("Given up   %s cache evictions, %s samples hurried, %s captures and %s answers "
	       "coarsened, %s refused\n",
	       count_of(memory, "cache_evictions").text, count_of(memory, "samples_hurried").text,
	       count_of(memory, "captures_coarsened").text,
	       count_of(memory, "answers_coarsened").text,
	       count_of(memory, "answers_refused").text);
}

static void print_push(const char *name, json_t *push)
{
	printf("Push       %s%sto %s, %s behind: %s samples sent, %s rejected, %s expired\n", name,
	       *name ? " " : "", text_of(push, "url").text,
	       format_duration(nanoseconds_of(push, "lag_seconds")).text,
	       count_of(push, "samples_sent").text, count_of(push, "samples_rejected").text,
	       count_of(push, "samples_expired").text);
	if (*text_of(push, "error").text)
		printf("Trouble    %s\n", text_of(push, "error").text);
}

static void print_destinations(json_t *destinations)
{
	const char *key;
	json_t *each;

	json_object_foreach(destinations, key, each) {
		char name[64];
		text_clean(name, sizeof(name), key, strlen(key));
		print_push(name, each);
	}
}

static void print_status(json_t *status, void *context)
{
	printf("Daemon     emberd %s on %s, up %s\n", text_of(status, "version").text,
	       text_of(status, "hostname").text,
	       format_duration((int64_t)number_of(status, "uptime_seconds") * SECOND).text);
	print_sampling(status);
	print_recorder(json_object_get(status, "recorder"));
	printf("Tracking   %s processes, %s files\n", count_of(status, "processes").text,
	       count_of(status, "files").text);
	print_problem_files(json_object_get(status, "problem_files"));
	if (*text_of(json_object_get(status, "kubernetes"), "error").text)
		printf("Trouble    the Kubernetes API server names no pods: %s\n",
		       text_of(json_object_get(status, "kubernetes"), "error").text);
	printf("Cost       %.2f%% of the machine, %s of memory, and %s in the kernel\n",
	       number_of(status, "cpu_percent"),
	       format_size(number_of(status, "memory_bytes")).text,
	       format_size(number_of(status, "kernel_memory_bytes")).text);
	print_ceiling(status);
	if (number_of(status, "steal_percent") >= 0.1)
		printf("Steal      %.1f%% of busy time went to the hypervisor, and samples include "
		       "it\n",
		       number_of(status, "steal_percent"));
	printf("Captures   %s running\n", count_of(status, "captures").text);
	if (json_object_get(status, "history"))
		print_history(json_object_get(status, "history"));
	if (json_is_object(json_object_get(status, "push")))
		print_push("", json_object_get(status, "push"));
	print_destinations(json_object_get(status, "destinations"));
}

static int run(struct invocation *call, void *as_json, struct error *error)
{
	TRY(client_fetch_json(&call->client, &(struct request){"/v1/status"}, error));
	client_print(&call->client, *(bool *)as_json, print_status, NULL);
	return 0;
}

const struct command status_command = {
	.name = "status",
	.summary = "is it sampling, how well, and at what cost",
	.usage = "[--json]",
	.description = "Shows what the daemon has sampled since it started, and what that cost.\n",
	.examples = "  emberctl status\n"
		    "  emberctl status --json | jq .samples_lost\n"
		    "  emberctl status --hosts-file web-hosts\n",
	.options_size = sizeof(bool),
	.options = (const struct option_use[]){{&json_options}, {0}},
	.run = run,
};
