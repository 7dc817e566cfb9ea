#include "base/text.h"
#include "command.h"
#include "output/top_screen.h"
#include "profile/range.h"
#include "report/summary.h"

struct top_options {
	int64_t window, interval;
	enum profile_type type;
	struct selector selector;
	struct output_options output;
};

static const struct option_group top_options_group = {
	"The view",
	(const struct option_spec[]){
		{"last", .argument = "D", .help = "how much of the past is summed",
                 .initial = "10s", FIELD(option_duration, top_options, window), .min = SECOND,
                 .max = HOUR},
		{"interval", .letter = 'd', .argument = "D", .help = "time between updates",
                 .initial = "2s", FIELD(option_duration, top_options, interval),
                 .min = 100 * MILLISECOND, .max = HOUR},
		{"sort", .argument = "ORDER", .help = "order functions by flat, cum or name",
                 FIELD(option_choice, top_options, output.sort), .choices = sort_order_names},
		{"limit", .argument = "N", .help = "functions in a printed table; 0 for all",
                 .initial = "50", FIELD(option_integer, top_options, output.limit)},
		{"user-only", .letter = 'U', .help = "leave out kernel frames",
                 FIELD(option_flag, top_options, output.filter.user_only)},
		{"kernel-only", .letter = 'K', .help = "leave out user frames",
                 FIELD(option_flag, top_options, output.filter.kernel_only)},
		{0},
	},
};

static int fetch(struct invocation *call, const struct top_options *options, struct profile **ret,
                 struct error *error)
{
	AUTO_REQUEST struct request request = {"/v1/profile", .retry_failed = true,
	                                       .sums_addresses = true};

	/* Send a duration, not from and to, so that each host uses its own clock. */
	request_add(&request, "last", "%s", format_duration(options->window).text);
	request_add(&request, "sum-times", "true");
	request_add(&request, "sum-threads", "true");
	request_forward(&request, call, NULL);
	return client_fetch_profile(&call->client, &request, ret, error);
}

/* If the fetch fails, as during a restart, the last profile stays on screen, marked as stale. */
static void refresh(struct invocation *call, const struct top_options *options,
                    struct top_screen *screen)
{
	struct profile *fresh = NULL;

	if (fetch(call, options, &fresh, &screen->trouble) < 0)
		return;
	profile_destroy(screen->profile);
	screen->profile = fresh;
	screen->trouble.message[0] = '\0';
}

static void watch(struct invocation *call, struct top_options *options, struct profile *first)
{
	static char frame_buffer[256 * KIB]; /* A whole screen in one write does not flicker. */
	struct top_screen screen = {&options->output, first};
	int64_t due = monotonic_now() + options->interval;

	setvbuf(stdout, frame_buffer, _IOFBF, sizeof(frame_buffer));
	terminal_enter();
	do {
		if (!screen.paused && monotonic_now() >= due) {
			refresh(call, options, &screen);
			due = monotonic_now() + options->interval;
		}
		top_screen_draw(&screen, terminal_size(), stdout);
		fflush(stdout);
	} while (top_screen_handle_key(&screen,
	                               terminal_read_key(screen.paused ? -1 : time_until(due))));
	terminal_leave();
	profile_destroy(screen.profile);
}

static int run(struct invocation *call, void *untyped, struct error *error)
{
	struct top_options *options = untyped;
	AUTO(profile_destroy) struct profile *profile = NULL;

	TRY(output_settle(&options->output, NULL, "top", error));
	TRY(fetch(call, options, &profile, error));
	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	    !text_equal(getenv("TERM") ?: "", "dumb")) {
		watch(call, options, TAKE(profile));
		return 0;
	}
	TRY(output_write(profile, &options->output, stdout, error));
	for (size_t i = 0; i < profile->notes.count; i++)
		say(call, "note: %s", profile_string(profile, profile->notes.items[i]));
	say(call, "%s", summary_line(profile).text);
	return 0;
}

const struct command top_command = {
	.name = "top",
	.summary = "the hottest functions and processes, live",
	.usage = "[OPTION]...",
	.description =
		"Shows where the last few seconds went, from the always-on samples. Without a\n"
		"terminal it prints one table.\n"
		"\n"
		"Keys: q quits, p or Space pauses, s changes the order, / narrows the functions\n"
		"and c the processes, Up and Down pick one process, PgUp and PgDn scroll, u and k\n"
		"show only user or kernel frames, and Esc shows everything again.\n",
	.examples = "  emberctl top\n"
		    "  emberctl top --unit postgresql --sort cum\n"
		    "  emberctl top --last 1m | head\n",
	.options_size = sizeof(struct top_options),
	.options =
		(const struct option_use[]){
			{&top_options_group, 0},
			{&profile_type_options, offsetof(struct top_options, type)},
			{&selector_options, offsetof(struct top_options, selector)},
			{0},
		},
	.run = run,
};
