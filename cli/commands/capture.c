#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "client/standalone.h"
#include "commands/capture_session.h"
#include "commands/command_code.h"
#include "output/delivery.h"
#include "output/output_file.h"
#include "sample/capture_request.h"

struct capture_command_options {
	struct capture_request request;
	bool all, standalone;
	struct delivery delivery;
};

static const struct option_group scope_group = {
	"Scope",
	(const struct option_spec[]){
		{"all", .letter = 'a', .help = "the whole host, for as long as COMMAND runs",
                 FIELD(option_flag, capture_command_options, all)},
		{"standalone", .help = "start a private daemon for this capture (needs root)",
                 FIELD(option_flag, capture_command_options, standalone)},
		{0},
	},
};

static int settle_duration(const struct arguments *arguments, struct capture_request *request,
                           struct error *error)
{
	const char *operand = arguments->operands.count ? arguments->operands.items[0] : NULL;

	if (operand && !parse_duration(operand, &(int64_t){0}))
		return fail(error, -EINVAL,
		            "'%s' is not a duration: to profile a command, put -- before it",
		            operand);
	if (operand && arguments_have(arguments, "seconds"))
		return fail(error, -EINVAL,
		            "the duration is given twice: leave out %s or --seconds", operand);
	if (operand)
		return option_set(option_find(&capture_options, "seconds"), request, operand,
		                  error);
	if (arguments->after_dashes && !arguments_have(arguments, "seconds"))
		request->duration = option_find(&capture_options, "seconds")->max;
	return 0;
}

static bool follows_command(const struct invocation *call,
                            const struct capture_command_options *options)
{
	return call->arguments.after_dashes && !options->all &&
	       !selector_labels(&options->request.selector);
}

static int prepare_command(struct invocation *call, const struct capture_command_options *options,
                           struct workload *workload, struct error *error)
{
	char **words = call->arguments.after_dashes;

	if (!*words)
		return fail(error, -EINVAL, "nothing follows --: put the command to profile there");
	if (follows_command(call, options) && !options->standalone) {
		TRY(client_open(&call->client, error));
		if (call->client.hosts.items->transport != TRANSPORT_SOCKET)
			return fail(error, -EINVAL,
			            "the command runs here, where another host cannot profile it: "
			            "add -a "
			            "or a selection to let it only time the capture");
	}
	if (follows_command(call, options) && text_equal(text_basename(*words), "sleep"))
		say(call,
		    "hint: this profiles sleep itself, which does nothing: add -a to profile the "
		    "whole host for that long");
	if (follows_command(call, options) && profile_types[options->request.type].probe_warning)
		map_command_code(*words);
	return workload_prepare(workload, words, !is_standard_output(options->delivery.path),
	                        error);
}

/* Returns as capture_wait does. */
static int gather(struct invocation *call, const struct capture_command_options *options,
                  struct workload *workload, struct error *error)
{
	static const struct option_use forwarded[] = {
		CAPTURE_OPTIONS(struct capture_command_options, request), {0}};
	const struct option_use *use;
	AUTO_REQUEST struct request start = {0};
	AUTO_REQUEST struct request stop = {0};

	request_add(&start, "seconds", "%.9f", (double)options->request.duration / SECOND);
	for (size_t i = 0; i < call->arguments.given.count; i++) {
		const struct given_option *given = &call->arguments.given.items[i];
		if (option_uses_find(forwarded, given->spec->name, &use) &&
		    !text_equal(given->spec->name, "seconds"))
			request_add(&start, given->spec->name, "%s", given->text);
	}
	if (follows_command(call, options))
		request_add(&start, "tree", "%d", workload->pid);
	TRY(capture_arm(call, &start, error));
	int waited = capture_wait(call, workload, options->request.duration, error);
	TRY(waited);
	delivery_shape_request(&options->delivery, &stop);
	bool is_whole_run = follows_command(call, options) && waited == 0 && !workload->pid;
	TRY(capture_fetch(call, &stop, error));
	for (size_t i = 0; is_whole_run && i < call->client.hosts.count; i++)
		if (call->client.hosts.items[i].profile)
			call->client.hosts.items[i].profile->info.runs = 1;
	return waited;
}

static int run(struct invocation *call, void *untyped, struct error *error)
{
	struct capture_command_options *options = untyped;
	struct workload workload = {0};
	struct background daemon = {0};

	TRY(settle_duration(&call->arguments, &options->request, error));
	TRY(capture_request_parameters(&options->request, &(struct trigger_parameters){0}, error));
	TRY(delivery_prepare(&options->delivery, "folded", error));
	TRY(output_check_type(&options->delivery.output, options->request.type, error));
	if (call->arguments.after_dashes)
		TRY(prepare_command(call, options, &workload, error));
	if (options->standalone)
		TRY(standalone_start(&daemon, &call->client, error));
	int gathered = gather(call, options, &workload, error);
	background_stop(&daemon, NULL);
	int status = deliver_from_hosts(call, &options->delivery, MIN(gathered, 0), error);

	/* The command is the user's own work, so it is never cut short for the capture's sake. */
	bool is_awaited = gathered != 1 && workload.gate < 0;
	if (is_awaited && !workload_has_ended(&workload, false)) {
		fflush(stdout);
		say(call, "the capture is over; waiting for %s to end", workload.name);
		workload_has_ended(&workload, true);
	}
	return status;
}

const struct command capture_command = {
	.name = "capture",
	.summary = "sample from now on: for some seconds, or one command",
	.usage = "[SECONDS] [OPTION]... [-- COMMAND...]",
	.description =
		"Samples at a rate of its own, beside the always-on samples. Ctrl-C ends it early\n"
		"and still writes the profile. A COMMAND starts once sampling is armed, and is\n"
		"profiled with its descendants until it exits; with -a or a selection it only\n"
		"times the capture. Without -o, its stdout goes to stderr.\n",
	.examples = "  emberctl capture 30 -o flame.svg\n"
		    "  emberctl capture 10 -F 999 -p 1234 --format top\n"
		    "  emberctl capture -o build.svg -- make -j8\n"
		    "  emberctl capture -a -o host.pprof -- ./load-test\n"
		    "  sudo emberctl capture --standalone 10 > stacks.folded\n",
	.options_size = sizeof(struct capture_command_options),
	.options =
		(const struct option_use[]){
			{&scope_group},
			CAPTURE_OPTIONS(struct capture_command_options, request),
			DELIVERY_OPTIONS(struct capture_command_options, delivery),
			{0},
		},
	.max_operands = 1,
	.runs_command = true,
	.run = run,
};
