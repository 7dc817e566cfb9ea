/* Profiles from the always-on samples. */
#include "ember/limits.h"
#include "export/pyroscope/fit.h"
#include "server/recorded.h"
#include "server/routes/profile_answer.h"

#define GO_DEFAULT_DURATION (30 * SECOND)

struct profile_options {
	struct history_request asked;
	int64_t duration;
	bool fits_pyroscope;
	struct answer_options answer;
};

static int begin_dump(struct exchange *exchange, void *untyped, struct error *error)
{
	struct profile_options *options = untyped;

	TRY(recorded_prepare(exchange, options->asked.type, &options->asked.waits, error));
	return answer_prepare(&options->answer, "folded", options->asked.type, error);
}

static int answer_from_history(struct exchange *exchange, void *untyped, struct error *error)
{
	struct profile_options *options = untyped;
	struct history_query query = {
		.type = options->asked.type,
		.range = options->asked.span,
		.selector = &options->asked.selector,
		.keep_times = !options->answer.sum_times,
		.keep_threads = !options->answer.sum_threads,
		.keep_traces = !options->answer.sum_times,
		.sum_addresses = answer_sums_addresses(exchange, &options->answer),
	};

	TRY(recorded_profile(exchange, query, options->asked.waits, options->answer.without_idle,
	                     &exchange->profile, error));
	if (options->fits_pyroscope)
		pyroscope_fit(exchange->profile, &options->answer.output.by);
	return answer_with_profile(exchange, &options->answer, error);
}

const struct route profile_route = {
	"/v1/profile",
	.needs_history = true,
	.options_size = sizeof(struct profile_options),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			HISTORY_TYPE_OPTIONS,
			ANSWER_OPTIONS(struct profile_options, answer),
			{0},
		},
	.begin = begin_dump,
	.flushes = true,
	.answer = answer_from_history,
};

static const struct option_group go_profile_group = {
	"As in Go's net/http/pprof",
	(const struct option_spec[]){
		{"seconds", .argument = "D", .help = "for this long; 0 is the default, 30 s",
                 .max = EMBER_MAX_CAPTURE_SECONDS * SECOND,
                 FIELD(option_duration, profile_options, duration)},
		{"fit-pyroscope", .help = "no labels, and no more stacks than Pyroscope takes",
                 FIELD(option_flag, profile_options, fits_pyroscope)},
		{0},
	},
};

/* Waits, then reads the history: however many scrape, nothing more is sampled. */
static int begin_scrape(struct exchange *exchange, void *untyped, struct error *error)
{
	struct profile_options *options = untyped;

	options->duration = options->duration ?: GO_DEFAULT_DURATION;
	options->asked.type = PROFILE_CPU;
	options->asked.span =
		(struct span){exchange->arrived, exchange->arrived + options->duration};
	TRY(answer_prepare(&options->answer, "pprof", PROFILE_CPU, error));
	return exchange_sleep(exchange, options->duration);
}

const struct route go_profile_route = {
	"/debug/pprof/profile",
	.needs_history = true,
	.options_size = sizeof(struct profile_options),
	.options =
		(const struct option_use[]){
			{&go_profile_group},
			{&selector_options, offsetof(struct profile_options, asked.selector)},
			ANSWER_OPTIONS(struct profile_options, answer),
			{0},
		},
	.begin = begin_scrape,
	.flushes = true,
	.answer = answer_from_history,
};
