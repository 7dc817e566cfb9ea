#include "sample/capture_request.h"

#include <string.h>

#include "base/clock.h"
#include "ember/defaults.h"
#include "ember/limits.h"

#define SPELLED(number) #number
#define AS_TEXT(number) SPELLED(number)
#define PERF_MAP_OPTION(runtime, name, text)                                           \
	{                                                                              \
		name, .help = (text),                                                  \
		      FIELD(option_flag, capture_request, asks_map[RUNTIME_##runtime]) \
	}

const struct option_group capture_options = {
	"How to sample",
	(const struct option_spec[]){
		{"seconds", "duration", .argument = "D", .help = "for this long, up to an hour",
                 .initial = AS_TEXT(EMBER_DEFAULT_CAPTURE_SECONDS), .min = MILLISECOND,
                 .max = EMBER_MAX_CAPTURE_SECONDS * SECOND,
                 FIELD(option_duration, capture_request, duration)},
		{"frequency", .letter = 'F', .argument = "HZ",
                 .help = "samples a second on each CPU",
                 .initial = AS_TEXT(EMBER_DEFAULT_CAPTURE_FREQUENCY), .min = 1,
                 .max = EMBER_MAX_FREQUENCY, FIELD(option_integer, capture_request, frequency)},
		{"min-block", .argument = "D",
                 .help = "only waits, calls or latencies of at least this long, such as 5ms",
                 FIELD(option_duration, capture_request, min_block)},
		PERF_MAP_OPTIONS(PERF_MAP_OPTION),
		{0},
	},
};

/* The option that holds the first byte which is not zero, or NULL. */
static const struct option_spec *first_set(const struct option_group *group,
                                           const struct trigger_parameters *given)
{
	const struct option_spec *last = NULL;

	for (size_t at = 0; at < sizeof(given->bytes); at++) {
		for (const struct option_spec *spec = group->specs; spec->name; spec++)
			if (spec->offset == at)
				last = spec;
		if (given->bytes[at])
			return last;
	}
	return NULL;
}

static int take(const struct parameter_table *table, const struct trigger_parameters *given,
                enum profile_type type, struct trigger_parameters *ret, struct error *error)
{
	if (table->types & 1U << type) {
		memcpy(ret->bytes, given->bytes, sizeof(ret->bytes));
		return table->check ? table->check(ret, type, error) : 0;
	}

	const struct option_spec *stray = first_set(&table->options, given);
	if (stray)
		return fail(error, -EINVAL, "--%s does not apply to --type %s: use --type %s",
		            stray->name, profile_types[type].name, table->type_names);
	return 0;
}

#define TAKE_PARAMETERS(number, name, ...) \
	TRY(take(&name##_parameters, &request->name, request->type, ret, error));

int capture_request_parameters(const struct capture_request *request,
                               struct trigger_parameters *ret, struct error *error)
{
	enum profile_type type = request->type;

	*ret = (struct trigger_parameters){.min_block = request->min_block};
	if (request->min_block && !profile_type_has_waits(type) && type != PROFILE_SYSCALL &&
	    type != PROFILE_PROBE)
		return fail(
			error, -EINVAL,
			"--min-block does not apply to --type %s: use --type offcpu, wall, lock "
			"or syscall, or --event",
			profile_types[type].name);
	TRIGGERED_PROFILE_TYPES(TYPE_LEFT_OUT, TAKE_PARAMETERS)
	return 0;
}

#define IMPLY_TYPE(number, name, ...)                                         \
	if (request->type == PROFILE_CPU && name##_parameters.implied_type && \
	    first_set(&name##_parameters.options, &request->name))            \
		request->type = name##_parameters.implied_type;

void capture_request_settle(struct capture_request *request)
{
	TRIGGERED_PROFILE_TYPES(TYPE_LEFT_OUT, IMPLY_TYPE)
}

#define DESCRIBE(number, name, ...)                                                      \
	if (name##_parameters.describe && name##_parameters.types & 1U << request->type) \
		name##_parameters.describe(&request->name, &traits);

struct capture_traits capture_request_traits(const struct capture_request *request)
{
	const struct profile_type_info *type = &profile_types[request->type];
	struct capture_traits traits = {type->unit, "", type->probe_warning};

	TRIGGERED_PROFILE_TYPES(TYPE_LEFT_OUT, DESCRIBE)
	return traits;
}

uint32_t capture_request_asked_maps(const struct capture_request *request)
{
	uint32_t asked = 0;

	for (int runtime = 0; runtime < RUNTIME_COUNT; runtime++)
		asked |= (uint32_t)request->asks_map[runtime] << runtime;
	return asked;
}
