#include "base/text.h"
#include "delivery.h"
#include "output_file.h"
#include "profile/range.h"
#include "report/comparison.h"
#include "report/summary.h"
#include "saved.h"
#include "symbols.h"

struct diff_command_options {
	struct diff_options diff;
	enum profile_type type;
	struct read_options read;
	struct selector selector;
	struct symbols_options symbols;
	struct delivery delivery;
};

struct side {
	const char *name, *word;
	struct span range; /* Empty for a file. */
	struct profile *profile;
};

static void side_deinit(struct side *side)
{
	profile_destroy(side->profile);
}
#define AUTO_SIDE __attribute__((cleanup(side_deinit)))

/* A file wins over a range that is spelt the same. */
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
		TRY(saved_read(side->word, &options->read, &options->selector,
		               &options->delivery.output, &side->profile, error));
		return add_symbols(&options->symbols, output_needs_lines(&options->delivery.output),
		                   &side->profile, error);
	}
	request_add_span(&request, side->range);
	request_forward(&request, call, &profile_type_options);
	request_forward(&request, call, &selector_options);
	delivery_shape_request(&options->delivery, &request);
	TRY(client_fetch_profile(&call->client, &request, &side->profile, error));
	/* Nothing sampled is not the same as nothing running: it would show everything as new. */
	if (profile_duration(side->profile) == 0)
		return fail(
			error, -ENODATA,
			"the history holds nothing of %s: see emberctl timeline for what it covers",
			format_span(side->range).text);
	return 0;
}

static void describe(const struct invocation *call, const struct side *side,
                     struct summary *summary)
{
	const struct profile *profile = side->profile;

	for (size_t i = 0; i < profile->notes.count; i++)
		say(call, "%s: note: %s", side->name,
		    profile_string(profile, profile->notes.items[i]));
	say(call, "%s: %s: %s", side->name,
	    span_is_empty(side->range) ? side->word : format_span(side->range).text,
	    summary_line(profile).text);
	summary_add(summary, side->name, profile, NULL);
}

static int run(struct invocation *call, void *untyped, struct error *error)
{
	struct diff_command_options *options = untyped;
	struct delivery *delivery = &options->delivery;
	AUTO_SIDE struct side before = {"before", call->arguments.operands.items[0]};
	AUTO_SIDE struct side after = {"after", call->arguments.operands.items[1]};
	AUTO_OUTPUT_FILE struct output_file file = {0};
	AUTO_SUMMARY struct summary summary = {0};
	int64_t now = wall_now();

	if (text_equal(before.word, "-") && text_equal(after.word, "-"))
		return fail(error, -EINVAL,
		            "stdin can be read only once: name a file for one side");
	TRY(resolve(&before, now, error));
	TRY(resolve(&after, now, error));
	TRY(delivery_prepare(delivery, "top", error));
	TRY(output_check_diff(&delivery->output, error));
	TRY(load(call, options, &before, error));
	TRY(load(call, options, &after, error));

	TRY(output_file_open(&file, delivery->path, error));
	int shown = output_write_diff(before.profile, after.profile, &options->diff,
	                              &delivery->output, file.stream, error);
	TRY(shown);
	TRY(output_file_commit(&file, error));
	describe(call, &before, &summary);
	describe(call, &after, &summary);
	return delivery_conclude(call, delivery, &summary, shown, error);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "what changed between two ranges or files",
	.usage = "BEFORE AFTER [OPTION]...",
	.description =
		"Compares two profiles, each a saved file or a range of the history in one word.\n"
		"By default it ranks functions by their change, and sets apart what sampling\n"
		"noise explains. It also writes svg, json, and folded with two columns.\n",
	.examples = "  emberctl diff 13:00..13:30 14:00..14:30 --unit api\n"
		    "  emberctl diff -2h..-1h -10m..now -o diff.svg\n"
		    "  emberctl diff old.ember new.ember --sort cum\n"
		    "  emberctl diff old.folded new.folded --format folded | flamegraph.pl\n",
	.options_size = sizeof(struct diff_command_options),
	.options =
		(const struct option_use[]){
			{&diff_options_group, offsetof(struct diff_command_options, diff)},
			{&profile_type_options, offsetof(struct diff_command_options, type)},
			{&read_options_group, offsetof(struct diff_command_options, read)},
			{&selector_options, offsetof(struct diff_command_options, selector)},
			{&symbols_options_group, offsetof(struct diff_command_options, symbols)},
			{&delivery_options_group, offsetof(struct diff_command_options, delivery)},
			{&output_options_group,
                         offsetof(struct diff_command_options, delivery.output)},
			{0},
		},
	.min_operands = 2,
	.max_operands = 2,
	.run = run,
};
