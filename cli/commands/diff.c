#include "base/log.h"
#include "base/text.h"
#include "commands/coverage.h"
#include "commands/saved.h"
#include "ember/exit_status.h"
#include "output/delivery.h"
#include "output/output_file.h"
#include "profile/merge.h"
#include "profile/range.h"
#include "report/comparison.h"
#include "report/gate.h"
#include "report/summary.h"
#include "report/total_change.h"

struct diff_command_options {
	struct diff_options diff;
	enum profile_type type;
	struct saved_options saved;
	struct delivery delivery;
	double allowed_growth;
};

static const struct option_group gate_group = {
	"A gate for CI",
	(const struct option_spec[]){
		{"fail-above", .argument = "PERCENT",
                 .help = "exit with 4 if the total grew by more than this, beyond noise",
                 FIELD(option_percentage, diff_command_options, allowed_growth)},
		{0},
	},
};

struct side {
	const char *name, *word;
	const struct download *operand;
	struct span range; /* Empty for a file or a URL. */
	struct profile *profile; /* Of the file, or of all hosts together. */
	/* Replaces `profile` when each host has its own output file. NULL for a failed host. */
	VECTOR(struct profile *) by_host;
};

static void side_deinit(struct side *side)
{
	profile_destroy(side->profile);
	for (size_t i = 0; i < side->by_host.count; i++)
		profile_destroy(side->by_host.items[i]);
	free(side->by_host.items);
}
#define AUTO_SIDE __attribute__((cleanup(side_deinit)))

/* If a file of that name exists, the word is not read as a range. */
static int resolve(struct side *side, int64_t now, struct error *error)
{
	if (!range_is_word(side->word) || access(side->word, F_OK) == 0)
		return 0;
	return range_parse(side->word, now, &side->range, error);
}

static int load(struct invocation *call, const struct diff_command_options *options,
                struct side *side, struct error *error)
{
	AUTO_REQUEST struct request request = {"/v1/profile"};

	if (span_is_empty(side->range)) {
		TRY(saved_read(side->operand, &options->saved, &options->delivery.output,
		               &side->profile, error));
		return saved_add_symbols(&options->saved,
		                         output_needs_lines(&options->delivery.output),
		                         &side->profile, error);
	}
	request_add_span(&request, side->range);
	request_forward(&request, call, NULL);
	delivery_shape_request(&options->delivery, &request);
	request_leave_out_idle(&request, options->type, &options->delivery.output);
	if (!delivery_is_split(&options->delivery))
		return client_fetch_profile(&call->client, &request, &side->profile, error);
	TRY(client_fetch_profiles(&call->client, &request, error));
	for (size_t i = 0; i < call->client.hosts.count; i++)
		VECTOR_PUSH(side->by_host, TAKE(call->client.hosts.items[i].profile));
	return 0;
}

/* The state for writing one diff. `host` is NULL unless each host has its own output file. */
struct comparing {
	const struct invocation *call;
	const struct diff_command_options *options;
	struct side *before, *after;
	struct summary *summary;
	const struct host *host;
	bool has_grown; /* On any host, by more than --fail-above. */
};

static struct profile *profile_of(const struct comparing *work, const struct side *side)
{
	return side->profile ?: side->by_host.items[work->host - work->call->client.hosts.items];
}

/* Refuses a range that has no history: the diff would show all of the other side as a change. */
static int check_coverage(const struct comparing *work, const struct side *side,
                          struct error *error)
{
	if (span_is_empty(side->range) || profile_duration(profile_of(work, side)) > 0)
		return 0;
	return fail(error, -ENODATA,
	            "the history holds nothing of %s%s: see emberctl timeline for what it covers",
	            format_span(side->range).text,
	            profile_of(work, side)->info.is_damaged ? ", where it is damaged" : "");
}

static void describe(const struct comparing *work, const struct side *side)
{
	const struct profile *profile = profile_of(work, side);
	AUTO_FREE char *name = work->host ? format_text("%s %s", work->host->name, side->name)
	                                  : copy_text(side->name);

	for (size_t i = 0; i < profile->notes.count; i++)
		say(work->call, "%s: note: %s", name,
		    profile_string(profile, profile->notes.items[i]));
	say(work->call, "%s: %s: %s", name,
	    span_is_empty(side->range) ? side->operand->name : format_span(side->range).text,
	    summary_line(profile).text);
	summary_add(work->summary, name, profile, NULL);
}

/* Returns 1, or 0 if there was no sample to show. */
static int compare(struct comparing *work, const char *path, struct error *error)
{
	AUTO_OUTPUT_FILE struct output_file file = {0};
	struct sentences sentences = {0};
	struct diff_options diff = work->options->diff;
	struct gate gate = {work->options->allowed_growth};

	if (arguments_have(&work->call->arguments, "fail-above"))
		diff.gate = &gate;
	/* The table includes these sentences, so print them separately unless it goes to stdout. */
	if (work->options->delivery.output.format != format_named("top") ||
	    !is_standard_output(path))
		diff.sentences = &sentences;
	TRY(check_coverage(work, work->before, error));
	TRY(check_coverage(work, work->after, error));
	TRY(output_file_open(&file, path, error));
	int shown = output_write_diff(profile_of(work, work->before), profile_of(work, work->after),
	                              &diff, &work->options->delivery.output, file.stream, error);
	TRY(shown);
	TRY(output_file_commit(&file, error));
	describe(work, work->before);
	describe(work, work->after);
	for (size_t i = 0; i < sentences.count; i++)
		say(work->call, "%s%s%s", work->host ? work->host->name : "",
		    work->host ? ": " : "", sentences.items[i].text);
	fflush(stdout);
	if (gate.has_failed)
		log_error("%s%s%s", work->host ? work->host->name : "", work->host ? ": " : "",
		          gate.reason.text);
	else if (diff.gate)
		say(work->call, "%s%s%s", work->host ? work->host->name : "",
		    work->host ? ": " : "", gate.reason.text);
	work->has_grown |= gate.has_failed;
	return shown;
}

/* A diff modifies its profiles, so each host needs its own copy of a side read from a file. */
static void copy_for_each_host(struct side *side, size_t count)
{
	AUTO(profile_destroy) struct profile *original = TAKE(side->profile);

	for (size_t i = 0; original && i < count; i++)
		VECTOR_PUSH(side->by_host, profile_copy(original));
}

/* If one host fails, the other hosts' files are still written. */
static int compare_each_host(struct comparing *work, struct error *error)
{
	const struct client *client = &work->call->client;
	int shown = 0;
	int failure = 0;

	copy_for_each_host(work->before, client->hosts.count);
	copy_for_each_host(work->after, client->hosts.count);
	for (size_t i = 0; i < client->hosts.count; i++) {
		const struct host *host = work->host = &client->hosts.items[i];
		struct error reason;
		if (host->status < 0) {
			summary_add(work->summary, host->name, NULL, host->error.message);
			continue;
		}
		AUTO_FREE char *path = delivery_path_for_host(&work->options->delivery, host->name);
		int status = compare(work, path, &reason);
		if (status < 0) {
			summary_add(work->summary, host->name, NULL, reason.message);
			failure = fail(error, status, "%s: %s", host->name, reason.message);
		}
		shown = MAX(shown, status);
	}
	return failure ?: shown;
}

static int run(struct invocation *call, void *untyped, struct error *error)
{
	struct diff_command_options *options = untyped;
	struct delivery *delivery = &options->delivery;
	AUTO_SIDE struct side before = {"before", call->arguments.operands.items[0]};
	AUTO_SIDE struct side after = {"after", call->arguments.operands.items[1]};
	AUTO_DOWNLOADS struct downloads operands = {0};
	AUTO_SUMMARY struct summary summary = {delivery->summary_path};
	int64_t now = wall_now();

	if (text_equal(before.word, "-") && text_equal(after.word, "-"))
		return fail(error, -EINVAL,
		            "stdin can be read only once: name a file for one side");
	TRY(resolve(&before, now, error));
	TRY(resolve(&after, now, error));
	if (delivery_is_split(delivery) && span_is_empty(before.range) &&
	    span_is_empty(after.range))
		return fail(
			error, -EINVAL,
			"{host} stands for a host that is asked: use --by host to compare files");
	TRY(delivery_prepare(delivery, "top", error));
	TRY(output_check_diff(&delivery->output, error));
	TRY(saved_fetch(call, &operands, error));
	before.operand = &operands.items[0];
	after.operand = &operands.items[1];
	TRY(load(call, options, &before, error));
	TRY(load(call, options, &after, error));

	struct comparing work = {call, options, &before, &after, &summary};
	int shown = delivery_is_split(delivery) ? compare_each_host(&work, error)
	                                        : compare(&work, delivery->path, error);
	/* Fail on an empty result, or a filter that no longer matches would always pass in CI. */
	delivery->fail_empty |= arguments_have(&call->arguments, "fail-above");
	TRY(delivery_conclude(call, delivery, &summary, shown, error));
	return work.has_grown ? EXIT_GREW : EXIT_DONE;
}

const struct command diff_command = {
	.name = "diff",
	.summary = "what changed between two ranges or files",
	.usage = "BEFORE AFTER [OPTION]...",
	.description =
		"Compares two profiles, each a file, a URL or a range of the history in one word.\n"
		"By default it ranks functions by their change, and sets apart what sampling\n"
		"noise explains. Runs of a command are compared per run, and anything else per\n"
		"second. It also writes svg, json, and folded with two columns.\n",
	.examples = "  emberctl diff 13:00..13:30 14:00..14:30 --unit api\n"
		    "  emberctl diff -2h..-1h -10m..now -o diff.svg\n"
		    "  emberctl diff old.ember new.ember --sort cum\n"
		    "  emberctl diff http://{stable,canary}:6060/debug/pprof/profile\n"
		    "  emberctl diff main.ember branch.ember --fail-above 5%\n"
		    "  emberctl diff old.folded new.folded --format folded | flamegraph.pl\n",
	.options_size = sizeof(struct diff_command_options),
	.options =
		(const struct option_use[]){
			{&diff_options_group, offsetof(struct diff_command_options, diff)},
			{&gate_group},
			{&profile_type_options, offsetof(struct diff_command_options, type)},
			{&read_options_group, offsetof(struct diff_command_options, saved.read)},
			{&selector_options, offsetof(struct diff_command_options, saved.selector)},
			{&wait_selector_options,
                         offsetof(struct diff_command_options, saved.waits)},
			{&symbols_options_group, offsetof(struct diff_command_options, saved)},
			{&delivery_options_group, offsetof(struct diff_command_options, delivery)},
			{&output_options_group,
                         offsetof(struct diff_command_options, delivery.output)},
			{0},
		},
	.min_operands = 2,
	.max_operands = 2,
	.run = run,
};
