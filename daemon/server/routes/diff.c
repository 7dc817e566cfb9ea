/* The difference between two ranges of the history. */
#include "report/comparison.h"
#include "server/recorded.h"
#include "server/routes/profile_answer.h"
#include "server/symbols.h"
#include "store/history.h"

struct side {
	char *word;
	struct span range;
};

struct diff_request {
	struct side before, after;
	enum profile_type type;
	struct diff_options diff;
	struct selector selector;
	struct wait_selector waits;
	struct answer_options answer;
};

static const struct option_group sides_group = {
	"What to compare",
	(const struct option_spec[]){
		{"before", .argument = "RANGE", .help = "the range to start from",
                 FIELD(option_text, diff_request, before.word)},
		{"after", .argument = "RANGE", .help = "the range to compare with it",
                 FIELD(option_text, diff_request, after.word)},
		{0},
	},
};

static int resolve(struct side *side, const char *name, int64_t now, struct error *error)
{
	if (!side->word)
		return fail(error, -EINVAL, "%s is missing: write %s=13:00..13:30", name, name);
	if (range_parse(side->word, now, &side->range, error) < 0)
		return fail(error, -EINVAL, "%s: %s", name, error->message);
	return 0;
}

static int begin(struct exchange *exchange, void *untyped, struct error *error)
{
	struct diff_request *request = untyped;

	TRY(resolve(&request->before, "before", exchange->arrived, error));
	TRY(resolve(&request->after, "after", exchange->arrived, error));
	TRY(recorded_prepare(exchange, request->type, &request->waits, error));
	TRY(answer_prepare(&request->answer, "top", request->type, error));
	return output_check_diff(&request->answer.output, error);
}

static int load(struct exchange *exchange, const struct diff_request *request, const char *name,
                struct span range, struct profile **ret, struct error *error)
{
	struct history_query query = {request->type, range, &request->selector,
	                              .keep_threads = !request->answer.sum_threads,
	                              .sum_addresses =
	                                      answer_sums_addresses(exchange, &request->answer)};

	TRY(recorded_profile(exchange, query, request->waits, request->answer.without_idle, ret,
	                     error));
	server_add_symbols(exchange->server, ret, output_needs_lines(&request->answer.output));
	TRY(exchange_fit(exchange, *ret, request->answer.output.by.given, 2, error));
	/* Nothing sampled is not the same as nothing running: it would show everything as new. */
	if (profile_duration(*ret) == 0)
		return fail(
			error, -ERANGE,
			"%s: the history holds nothing of %s%s: choose a range that was sampled",
			name, format_span(range).text,
			(*ret)->info.is_damaged ? ", where it is damaged" : "");
	answer_warn_of_gaps(exchange, *ret);
	return 0;
}

static int answer(struct exchange *exchange, void *untyped, struct error *error)
{
	const struct diff_request *request = untyped;
	const struct output_options *output = &request->answer.output;
	AUTO(profile_destroy) struct profile *before = NULL;

	TRY(load(exchange, request, "before", request->before.range, &before, error));
	TRY(load(exchange, request, "after", request->after.range, &exchange->profile, error));
	do {
		FILE *out = exchange_stream(exchange, output->format->content_type, false);
		TRY(output_write_diff(before, exchange->profile, &request->diff, output, out,
		                      error));
	} while (exchange_must_rewrite(exchange, before));
	return 0;
}

const struct route diff_route = {
	"/v1/diff",
	.needs_history = true,
	.options_size = sizeof(struct diff_request),
	.options =
		(const struct option_use[]){
			{&sides_group},
			{&diff_options_group, offsetof(struct diff_request, diff)},
			{&profile_type_options, offsetof(struct diff_request, type)},
			{&selector_options, offsetof(struct diff_request, selector)},
			{&wait_selector_options, offsetof(struct diff_request, waits)},
			ANSWER_OPTIONS(struct diff_request, answer),
			{0},
		},
	.begin = begin,
	.flushes = true,
	.answer = answer,
};
