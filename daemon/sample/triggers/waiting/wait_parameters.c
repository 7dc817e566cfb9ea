/* The options of offcpu, wall and lock captures. */
#include "base/text.h"
#include "model/thread_state.h"
#include "options/completion.h"
#include "sample/capture_request.h"
#include "sample/triggers/waiting/waiting_shared.h"

#define ALL_STATES ((1U << STATE_COUNT) - (1U << STATE_USER))

static int read_states(const struct option_spec *spec, const char *text, void *field,
                       struct error *error)
{
	AUTO_FREE char *copy = copy_text(text);
	uint32_t named = 0;
	uint32_t excluded = 0;

	for (char *name, *rest = copy; (name = strsep(&rest, ","));) {
		name += strspn(name, " ");
		bool is_excluded = *name == '!';
		int choice;
		TRY(option_choice.parse(spec, name + is_excluded, &choice, error));
		*(is_excluded ? &excluded : &named) |= 1U << (STATE_USER + choice);
	}
	uint32_t wanted = (named ?: ALL_STATES) & ~excluded;
	if (!wanted)
		return fail(error, -EINVAL, "'%s' leaves no state: exclude fewer", text);
	*(uint32_t *)field = ALL_STATES & ~wanted;
	return 0;
}

static void complete_states(const struct option_spec *spec, struct completion *completion)
{
	completion_keep_through(completion, ",!");
	option_choice.complete(spec, completion);
}

static const struct option_type option_states = {read_states, NULL, complete_states};

static const struct option_spec specs[] = {
	{"min-block", .argument = "D", .help = "only waits of at least this long, such as 5ms",
         FIELD(option_duration, wait_parameters, min_block)},
	{"max-block", .argument = "D", .help = "only waits of at most this long", .min = 1,
         FIELD(option_duration, wait_parameters, max_block)},
	{"state", .argument = "LIST", .help = "only these states, such as disk,lock or '!idle'",
         FIELD(option_states, wait_parameters, unwanted_states),
         .choices = thread_state_names + STATE_USER},
	{"wakers", .help = "add the stack that ended each wait",
         FIELD(option_flag, wait_parameters, wakers)},
	{0},
};

static int check(const struct trigger_parameters *parameters, enum profile_type type,
                 struct error *error)
{
	const struct wait_parameters *waits = WAIT_PARAMETERS(*parameters);
	uint32_t possible =
		type == PROFILE_LOCK ? 1U << STATE_LOCK | 1U << STATE_IDLE | 1U << STATE_SLEEPING
		: type == PROFILE_OFFCPU ? ALL_STATES & ~(1U << STATE_USER | 1U << STATE_KERNEL)
					 : ALL_STATES;

	if (waits->max_block && waits->min_block > waits->max_block)
		return fail(error, -EINVAL,
		            "--min-block is above --max-block, so no wait could match: swap them");
	if (!(possible & ~waits->unwanted_states))
		return fail(error, -EINVAL,
		            "--type %s has no time in the states of --state: use --type wall",
		            profile_types[type].name);
	return 0;
}

const struct parameter_table waiting_parameters = {
	{"For offcpu, wall and lock", specs},
	.types = 1U << PROFILE_OFFCPU | 1U << PROFILE_WALL | 1U << PROFILE_LOCK,
	.type_names = "offcpu, wall or lock",
	.check = check,
};
