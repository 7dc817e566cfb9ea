/* Where each thread's time goes: from a capture, or for a range from the history. */
#include "report/threads.h"
#include "sample/triggers/waiting/waiting_shared.h"
#include "server/recorded.h"
#include "server/routes/captures.h"
#include "server/routes/profile_answer.h"
#include "server/symbols.h"

/* High enough to split one second of a thread's time among its states. */
#define THREADS_FREQUENCY 499
/* Time for a thread that is running to meet a tick, or to block. */
#define SNAPSHOT_DURATION (50 * MILLISECOND)

struct threads_route_options {
	struct history_request asked;
	struct threads_request threads;
};

static int begin_capture(struct exchange *exchange, struct threads_route_options *options,
                         struct error *error)
{
	struct capture model = {.request = {.type = PROFILE_WALL,
	                                    .frequency = THREADS_FREQUENCY,
	                                    .duration = options->threads.stacks
	                                                        ? SNAPSHOT_DURATION
	                                                        : options->threads.duration,
	                                    .selector = options->asked.selector}};

	WAIT_PARAMETERS(model.request.waiting)->snapshot = options->threads.stacks;
	int status = exchange_capture(exchange, &model, error);
	options->asked.selector = model.request.selector; /* Empty if the capture has taken it. */
	return status;
}

static int begin(struct exchange *exchange, void *untyped, struct error *error)
{
	struct threads_route_options *options = untyped;

	if (!range_is_given(&options->asked.range))
		return begin_capture(exchange, options, error);
	TRY(threads_check_range(&options->threads, error));
	if (!exchange->server->history)
		return fail(error, -ENOTSUP,
		            "a standalone daemon keeps no history: leave out the range");
	exchange->reads_history = exchange->needs_sweep = true;
	return 0;
}

static int answer(struct exchange *exchange, void *untyped, struct error *error)
{
	const struct threads_route_options *options = untyped;
	struct history_query query = {PROFILE_WALL, options->asked.span, &options->asked.selector,
	                              .keep_threads = true};

	if (exchange->reads_history) {
		TRY(recorded_profile(exchange, query, (struct wait_selector){0}, false,
		                     &exchange->profile, error));
		answer_note_staleness(exchange);
	}
	if (options->threads.stacks)
		server_add_symbols(exchange->server, &exchange->profile, false);
	json_decref(exchange->json);
	exchange->json =
		(options->threads.stacks ? threads_stacks : threads_states)(exchange->profile);
	return 0;
}

const struct route threads_route = {
	"/v1/threads",
	.starts_sampling = true,
	.options_size = sizeof(struct threads_route_options),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			{&threads_options, offsetof(struct threads_route_options, threads)},
			{0},
		},
	.begin = begin,
	.answer = answer,
};
