#include <signal.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "client/standalone.h"
#include "commands/command_code.h"
#include "commands/workload.h"
#include "output/delivery.h"
#include "output/output_file.h"
#include "sample/capture_request.h"

#define DRAW_INTERVAL (250 * MILLISECOND)
#define ASK_INTERVAL (2 * SECOND)
#define WIDEST_BAR 40
/* The collector reads an exit record only once it is a moment old, so wait this long for it. */
#define EXIT_RECORD_DELAY (3 * MILLISECOND)

struct capture_command_options {
	struct capture_request request;
	bool all, standalone, exit_status;
	struct delivery delivery;
};

static const struct option_group scope_group = {
	"Scope",
	(const struct option_spec[]){
		{"all", .letter = 'a', .help = "the whole host, for as long as COMMAND runs",
                 FIELD(option_flag, capture_command_options, all)},
		{"standalone", .help = "start a private daemon for this capture (needs root)",
                 FIELD(option_flag, capture_command_options, standalone)},
		{"exit-status", .help = "exit as COMMAND did",
                 FIELD(option_flag, capture_command_options, exit_status)},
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

/* Formats that show threads over time default to --type wall. */
static bool implies_wall(const struct invocation *call,
                         const struct capture_command_options *options)
{
	return options->delivery.output.format->shows_threads &&
	       !arguments_have(&call->arguments, "type") && options->request.type != PROFILE_PROBE;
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
	if (follows_command(call, options))
		map_command_code(*words, capture_request_traits(&options->request).probe_warning);
	return workload_prepare(workload, words, !is_standard_output(options->delivery.path),
	                        error);
}

/* `request` holds the capture's parameters. Returns once every host that could is sampling. */
static int capture_arm(struct invocation *call, struct request *request, struct error *error)
{
	struct client *client = &call->client;
	bool may_be_proxied = false;

	TRY(client_open(client, error));
	for (size_t i = 0; i < client->hosts.count; i++)
		may_be_proxied |= client->hosts.items[i].transport == TRANSPORT_TCP;
	/*
	 * The daemon must free the capture if we are killed. Locally or over ssh, tie it to the
	 * connection. A proxy may drop a TCP connection, so there use a lease that polling renews.
	 */
	if (may_be_proxied)
		request_add(request, "lease", "%d",
		            (int)(MIN(client->options->timeout + 30 * SECOND, HOUR) / SECOND));
	else
		request_add(request, "attached", "true");
	request->path = "/v1/captures";
	request->post = true;
	TRY(client_fetch_json(client, request, error));
	for (size_t i = 0; i < client->hosts.count; i++) {
		struct host *host = &client->hosts.items[i];
		const char *id = json_string_value(json_object_get(host->json, "id")) ?: "";
		free(host->path);
		host->path =
			format_text("/v1/captures/%.*s", (int)strspn(id, "0123456789abcdef"), id);
	}
	return 0;
}

struct progress {
	double samples;
	bool is_running;
	const char *note; /* The first note from any host. */
};

static struct progress read_progress(const struct client *client)
{
	struct progress progress = {0};

	for (size_t i = 0; i < client->hosts.count; i++) {
		const json_t *json = client->hosts.items[i].json;
		progress.samples += json_number_value(json_object_get(json, "samples"));
		progress.is_running |= client->hosts.items[i].status == 0 &&
		                       !json_is_false(json_object_get(json, "running"));
		progress.note = progress.note
		                        ?: json_string_value(json_array_get(
						   json_object_get(json, "notes"), 0));
	}
	return progress;
}

static void draw_progress(int64_t elapsed, int64_t duration, double samples)
{
	AUTO_FREE char *text =
		format_text("%d/%g s, %s samples, Ctrl-C ends early", (int)(elapsed / SECOND),
	                    (double)duration / SECOND, format_count(samples).text);
	struct winsize window = {0};
	char bar[WIDEST_BAR];

	/* Fit the terminal's width: "\r" cannot redraw a line that has wrapped. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	int columns = MAX(window.ws_col ?: 80, 16);
	int width = MIN(WIDEST_BAR, MAX(columns - 52, 8));
	memset(bar, '.', width);
	memset(bar, '#', width * MIN(elapsed, duration) / duration);
	fprintf(stderr, "\r[%.*s] %.*s\033[K", width, bar, columns - width - 4, text);
}

static bool is_interrupted(const sigset_t *signals, int64_t timeout,
                           const struct workload *workload)
{
	siginfo_t received;
	int number = sigtimedwait(signals, &received,
	                          &(struct timespec){timeout / SECOND, timeout % SECOND});

	if (number != SIGINT && number != SIGTERM)
		return false;
	/* Forward the signal, unless the terminal sent it: then the command has it already. */
	if (workload->pid && received.si_code != SI_KERNEL)
		kill(workload->pid, number);
	return true;
}

static int wait_for_end(struct invocation *call, struct workload *workload, int64_t duration,
                        const sigset_t *signals, bool shows_bar, struct error *error)
{
	struct progress progress = read_progress(&call->client);
	int64_t start = monotonic_now();
	int64_t next_question = ASK_INTERVAL / 2;

	if (shows_bar && progress.note)
		say(call, "note: %s", progress.note);
	for (int64_t elapsed; (elapsed = monotonic_now() - start) < duration;) {
		if (workload->name && workload_has_ended(workload, false))
			break;
		if (elapsed >= next_question) {
			/* A timeout here is ignored, since the capture is still running. */
			TRY(client_fetch_json(&call->client,
			                      &(struct request){.may_time_out = true}, error));
			progress = read_progress(&call->client);
			elapsed = monotonic_now() - start;
			next_question = elapsed + ASK_INTERVAL;
		}
		if (!progress.is_running)
			break;
		if (shows_bar)
			draw_progress(elapsed, duration, progress.samples);
		int64_t wake = shows_bar ? elapsed + DRAW_INTERVAL : next_question;
		if (is_interrupted(signals, MAX(MIN(wake, duration) - elapsed, 0), workload))
			return 1;
	}
	return 0;
}

/*
 * Lets the workload run, if there is one, and waits for its end, for `duration` or for Ctrl-C.
 * Returns 1 after Ctrl-C, 0 otherwise, or -errno.
 */
static int capture_wait(struct invocation *call, struct workload *workload, int64_t duration,
                        struct error *error)
{
	/* No progress bar while a command may write to the terminal. */
	bool shows_bar = !call->quiet && !workload->name && isatty(STDERR_FILENO) &&
	                 !text_equal(getenv("TERM") ?: "", "dumb");
	sigset_t signals;
	sigset_t before;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &before);
	int status = workload->name ? workload_release(workload, error) : 0;
	if (status == 0)
		status = wait_for_end(call, workload, duration, &signals, shows_bar, error);
	if (shows_bar)
		fputs("\r\033[K", stderr); /* Erases it. */
	/*
	 * Discard repeated signals: timeout(1) signals its child and then the whole group. Only a
	 * Ctrl-C that comes after this kills emberctl.
	 */
	while (sigtimedwait(&signals, NULL,
	                    &(struct timespec){0, status == 1 ? 20 * MILLISECOND : 0}) > 0)
		continue;
	sigprocmask(SIG_SETMASK, &before, NULL);
	return status;
}

/* Stops the capture, and fetches each host's `profile`. `request` holds the output's parameters. */
static int capture_fetch(struct invocation *call, struct request *request, struct error *error)
{
	for (size_t i = 0; i < call->client.hosts.count; i++) {
		struct host *host = &call->client.hosts.items[i];
		AUTO_FREE char *capture_path = host->path;
		host->path = format_text("%s/stop", capture_path);
	}
	request->post = true;
	return client_fetch_profiles(&call->client, request, error);
}

/* Returns as capture_wait does. */
static int gather(struct invocation *call, const struct capture_command_options *options,
                  struct workload *workload, struct error *error)
{
	static const struct option_use forwarded[] = {CAPTURE_OPTIONS, {0}};
	const struct option_use *use;
	AUTO_REQUEST struct request start = {0};
	AUTO_REQUEST struct request stop = {0};

	request_add(&start, "seconds", "%.9f", (double)options->request.duration / SECOND);
	for (size_t i = 0; i < call->arguments.given.count; i++) {
		const struct given_option *given = &call->arguments.given.items[i];
		if (option_uses_find(forwarded, given->spec->name, &use) &&
		    !text_equal(given->spec->name, "seconds") &&
		    !text_equal(given->spec->name, "type"))
			request_add(&start, given->spec->name, "%s", given->text);
	}
	if (options->request.type != PROFILE_CPU)
		request_add(&start, "type", "%s", profile_types[options->request.type].name);
	if (implies_wall(call, options) && !arguments_have(&call->arguments, "wakers"))
		request_add(&start, "wakers", "true");
	if (follows_command(call, options))
		request_add(&start, "tree", "%d", workload->pid);
	TRY(capture_arm(call, &start, error));
	int waited = capture_wait(call, workload, options->request.duration, error);
	TRY(waited);
	delivery_shape_request(&options->delivery, &stop);
	bool is_whole_run = follows_command(call, options) && waited == 0 && !workload->pid;
	if (is_whole_run)
		nanosleep(&(struct timespec){0, EXIT_RECORD_DELAY}, NULL);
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
	TRY(delivery_prepare(&options->delivery, "folded", error));
	capture_request_settle(&options->request);
	if (implies_wall(call, options))
		options->request.type = PROFILE_WALL;
	options->request.type =
		output_type_to_capture(&options->delivery.output, options->request.type);
	TRY(capture_request_parameters(&options->request, &(struct trigger_parameters){0}, error));
	if (options->exit_status && !call->arguments.after_dashes)
		return fail(error, -EINVAL, "--exit-status is that of a command: put one after --");
	if (options->delivery.output.format == format_named("tree") &&
	    !follows_command(call, options))
		return fail(error, -EINVAL,
		            "a tree is of one command: put it after --, without -a or a selection");
	TRY(output_check_type(&options->delivery.output, options->request.type, error));
	if (call->arguments.after_dashes)
		TRY(prepare_command(call, options, &workload, error));
	if (options->standalone)
		TRY(standalone_start(&daemon, &call->client, error));
	int gathered = gather(call, options, &workload, error);
	background_stop(&daemon);
	int status = deliver_from_hosts(call, &options->delivery, MIN(gathered, 0), error);

	/* Never kill the user's command just because the capture has ended. */
	bool is_awaited = (gathered != 1 || options->exit_status) && workload.gate < 0;
	if (is_awaited && !workload_has_ended(&workload, false)) {
		fflush(stdout);
		say(call, "the capture is over; waiting for %s to end", workload.name);
		workload_has_ended(&workload, true);
	}
	return options->exit_status && status >= 0 ? workload.status ?: status : status;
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
		    "  emberctl capture --format tree --exit-status -- make -j8\n"
		    "  emberctl capture 5 -p 1234 -o threads.trace.json\n"
		    "  emberctl capture -a -o host.pprof -- ./load-test\n"
		    "  sudo emberctl capture -p 1234 --event uprobe:fsync -o callers.svg\n"
		    "  sudo emberctl capture --standalone 10 > stacks.folded\n",
	.options_size = sizeof(struct capture_command_options),
	.options =
		(const struct option_use[]){
			{&scope_group},
			CAPTURE_OPTIONS,
			DELIVERY_OPTIONS(struct capture_command_options, delivery),
			{0},
		},
	.max_operands = 1,
	.runs_command = true,
	.run = run,
};
