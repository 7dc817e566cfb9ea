#include "commands/coverage.h"
#include "output/delivery.h"

struct dump_options {
	struct history_request asked;
	struct delivery delivery;
};

static int run(struct invocation *call, void *untyped, struct error *error)
{
	struct dump_options *options = untyped;
	AUTO_REQUEST struct request request = {"/v1/profile"};

	TRY(request_add_history(&request, call, &options->asked, NULL, error));
	TRY(delivery_prepare(&options->delivery, "folded", error));
	if (options->delivery.output.format->shows_threads &&
	    !arguments_have(&call->arguments, "type")) {
		options->asked.type = PROFILE_WALL;
		request_add(&request, "type", "wall");
		/* The few samples of idle time would cover the rest. */
		if (!options->asked.waits.has_states)
			request_add(&request, "state", "!idle");
	}
	TRY(wait_selector_check(&options->asked.waits, options->asked.type, error));
	TRY(output_check_type(&options->delivery.output, options->asked.type, error));

	delivery_shape_request(&options->delivery, &request);
	request_leave_out_idle(&request, options->asked.type, &options->delivery.output);
	int fetched = client_fetch_profiles(&call->client, &request, error);
	if (fetched == 0) {
		say(call, "%s", format_span(options->asked.span).text);
		say_coverage(call);
	}
	return deliver_from_hosts(call, &options->delivery, fetched, error);
}

const struct command dump_command = {
	.name = "dump",
	.summary = "a profile from the always-on history",
	.usage = "[RANGE] [OPTION]...",
	.description =
		"Writes what the daemon sampled in a range of time, by default the last five\n"
		"minutes, up to this very moment.\n",
	.examples = "  emberctl dump --last 10m -o flame.svg\n"
		    "  emberctl dump 14:05+2m --unit nginx --format top\n"
		    "  emberctl dump --from -2h --to -1h --by container > stacks.folded\n"
		    "  emberctl dump --hosts-file web --last 1h --align -o '{host}.pprof'\n",
	.options_size = sizeof(struct dump_options),
	.options =
		(const struct option_use[]){
			HISTORY_OPTIONS,
			HISTORY_TYPE_OPTIONS,
			DELIVERY_OPTIONS(struct dump_options, delivery),
			{0},
		},
	.max_operands = 1,
	.run = run,
};
