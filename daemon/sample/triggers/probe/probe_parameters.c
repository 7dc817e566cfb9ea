/* The options of captures with --event. */
#include "sample/triggers/probe/probe_parameters.h"

#include "base/text.h"
#include "base/units.h"
#include "options/completion.h"
#include "sample/capture_request.h"

#define FIELD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *const weight_names[BY_FIELD + 1] = {"count", "latency", "retval", "arg0", "arg1",
                                                       "arg2",  "arg3",    "arg4",   "arg5"};

static int read_event(const struct option_spec *spec, const char *text, void *field,
                      struct error *error)
{
	return event_spec_parse(text, field, error);
}

static int read_weight(const struct option_spec *spec, const char *text, void *field,
                       struct error *error)
{
	struct weight_choice *choice = field;

	if (!*text || text[strspn(text, FIELD_LETTERS)] || strlen(text) >= sizeof(choice->name))
		return fail(
			error, -EINVAL,
			"'%.60s' is not a weight: give count, latency, retval, arg0 to arg5, or "
			"a tracepoint's field",
			text);
	*choice = (struct weight_choice){0};
	while (choice->weight < BY_FIELD && !text_equal(text, weight_names[choice->weight]))
		choice->weight++;
	snprintf(choice->name, sizeof(choice->name), "%s", text);
	return 0;
}

static void complete_weight(const struct option_spec *spec, struct completion *completion)
{
	option_choice.complete(&(struct option_spec){.choices = weight_names}, completion);
}

static int read_percent(const struct option_spec *spec, const char *text, void *field,
                        struct error *error)
{
	AUTO_FREE char *digits = copy_text(text);
	int64_t percent;

	if (text_ends_with(digits, "%"))
		digits[strlen(digits) - 1] = '\0';
	if (!parse_integer(digits, &percent) || percent < 1 || percent > 100)
		return fail(error, -EINVAL, "'%.40s' is not a share: give 1%% to 100%%", text);
	*(uint32_t *)field = percent;
	return 0;
}

static const struct option_type option_event = {read_event};
static const struct option_type option_weight = {read_weight, NULL, complete_weight};
static const struct option_type option_percent = {read_percent};

static const struct option_spec specs[] = {
	{"event", .argument = "SPEC",
         .help = "uprobe:[PATH:]FUNCTION, usdt:[PATH:]PROVIDER:NAME, tracepoint:GROUP:NAME, "
                 "kprobe:FUNCTION, software:NAME or hardware:NAME",
         FIELD(option_event, probe_parameters, event)},
	{"weight", .argument = "W",
         .help = "what an event counts for: count, latency, retval, arg0 to arg5, or a "
                 "tracepoint's field",
         FIELD(option_weight, probe_parameters, weight)},
	{"until", .argument = "SPEC", .help = "the time from each event to this one in its thread",
         FIELD(option_event, probe_parameters, until)},
	{"max-overhead", .argument = "PERCENT",
         .help = "take the probes off above this share of a thread's time, 10% unless given",
         FIELD(option_percent, probe_parameters, max_overhead)},
	{0},
};

static bool is_counter(const struct event_spec *spec)
{
	return spec->source == FROM_SOFTWARE || spec->source == FROM_HARDWARE;
}

static int check_span(const struct probe_parameters *probe, struct error *error)
{
	if (probe->weight.name[0] && probe->weight.weight != BY_LATENCY)
		return fail(error, -EINVAL, "--until measures a latency: leave out --weight");
	if (is_counter(&probe->event) || is_counter(&probe->until))
		return fail(error, -EINVAL,
		            "a counter cannot begin or end a latency: use a probe or a tracepoint");
	if (memcmp(&probe->event, &probe->until, sizeof(probe->event)) == 0)
		return fail(error, -EINVAL, "--until is the same as --event: name a later event");
	return 0;
}

int probe_parameters_check(const struct probe_parameters *probe, struct error *error)
{
	static const struct {
		uint32_t weights;
		const char *words;
	} possible[EVENT_SOURCE_COUNT] = {
		[FROM_UPROBE] = {(1 << BY_FIELD) - 1, "count, latency, retval or arg0 to arg5"},
		[FROM_KPROBE] = {(1 << BY_FIELD) - 1, "count, latency, retval or arg0 to arg5"},
		[FROM_USDT] = {1 << BY_COUNT | 63 << BY_ARGUMENT,
	                       "count, arg0 to arg5, or --until"},
		[FROM_TRACEPOINT] = {~(1U << BY_LATENCY), "count, a field's name, or --until"},
		[FROM_SOFTWARE] = {1 << BY_COUNT, "count"},
		[FROM_HARDWARE] = {1 << BY_COUNT, "count"},
	};
	uint32_t source = probe->event.source;

	if (source >= EVENT_SOURCE_COUNT || probe->until.source >= EVENT_SOURCE_COUNT ||
	    probe->weight.weight > BY_FIELD || (!source && !probe->only_lists))
		return fail(error, -EINVAL,
		            "no event is named: give --event, as in --event "
		            "uprobe:malloc, and see emberctl probes");
	if (probe->until.source)
		return check_span(probe, error);
	if (source && !(possible[source].weights >> probe->weight.weight & 1))
		return fail(error, -EINVAL, "a %s event has no weight '%s': use %s",
		            event_source_names[source], probe->weight.name, possible[source].words);
	return 0;
}

static int check(const struct trigger_parameters *parameters, enum profile_type type,
                 struct error *error)
{
	const struct probe_parameters *probe = PROBE_PARAMETERS(*parameters);

	TRY(probe_parameters_check(probe, error));
	if (parameters->min_block && probe_weight(probe) != BY_LATENCY)
		return fail(error, -EINVAL,
		            "--min-block needs a time to go by: add --weight latency or --until");
	return 0;
}

static void describe(const struct trigger_parameters *parameters, struct capture_traits *traits)
{
	const struct probe_parameters *probe = PROBE_PARAMETERS(*parameters);
	bool is_timed = probe_weight(probe) == BY_LATENCY;

	traits->unit = is_timed ? WEIGHT_NANOSECONDS : WEIGHT_EVENTS;
	traits->measure = is_timed ? "latency" : probe->weight.weight ? probe->weight.name : "";
	if (!probe->only_lists &&
	    (event_is_in_process(&probe->event) || event_is_in_process(&probe->until)))
		traits->probe_warning = "a probe adds 1 to 10 microseconds each time that it fires";
}

const struct parameter_table probe_parameters = {
	{"For any event", specs}, .types = 1U << PROFILE_PROBE,
	.type_names = "event",    .implied_type = PROFILE_PROBE,
	.check = check,           .describe = describe,
};
