/* Single stalls and events. */
#include "analysis/events.h"
#include "analysis/stalls.h"
#include "server/recorded.h"
#include "server/routes/profile_answer.h"
#include "server/symbols.h"

struct occurrences_request {
	struct history_request asked;
	struct stalls_request stalls;
	struct events_request events;
};

static int begin_stalls(struct exchange *exchange, void *untyped, struct error *error)
{
	exchange->needs_sweep = true;
	return 0;
}

static int answer_stalls(struct exchange *exchange, void *untyped, struct error *error)
{
	const struct occurrences_request *request = untyped;

	TRY(recorded_stalls(exchange, request->asked.span, &request->asked.selector,
	                    &exchange->profile, error));
	server_add_symbols(exchange->server, &exchange->profile, false);
	answer_note_staleness(exchange);
	json_decref(exchange->json);
	exchange->json = stalls_json(exchange->profile, &request->stalls);
	return 0;
}

const struct route stalls_route = {
	"/v1/stalls",
	.needs_history = true,
	.options_size = sizeof(struct occurrences_request),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			{&stalls_options, offsetof(struct occurrences_request, stalls)},
			{0},
		},
	.begin = begin_stalls,
	.flushes = true,
	.answer = answer_stalls,
};

static int answer_events(struct exchange *exchange, void *untyped, struct error *error)
{
	const struct occurrences_request *request = untyped;

	TRY(recorded_events(exchange, request->asked.span, &exchange->profile, error));
	server_add_symbols(exchange->server, &exchange->profile, false);
	answer_note_staleness(exchange);
	json_decref(exchange->json);
	exchange->json = events_json(exchange->profile, &request->asked.selector, &request->events);
	return 0;
}

const struct route events_route = {
	"/v1/events",
	.needs_history = true,
	.options_size = sizeof(struct occurrences_request),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			{&events_options, offsetof(struct occurrences_request, events)},
			{0},
		},
	.flushes = true,
	.answer = answer_events,
};
