/* The options of offcpu, wall and lock captures. */
#include "profile/waits.h"
#include "sample/capture_request.h"
#include "sample/triggers/waiting/waiting_shared.h"

static const struct option_spec specs[] = {
	{"max-block", .argument = "D", .help = "only waits of at most this long", .min = 1,
         FIELD(option_duration, wait_parameters, max_block)},
	{"state", .argument = "LIST", .help = "only these states, such as disk,lock or '!idle'",
         FIELD(option_states, wait_parameters, unwanted_states)},
	{"wakers", .help = "add the stack that ended each wait",
         FIELD(option_flag, wait_parameters, wakers)},
	{"holders", .help = "for lock: charge each wait to the stack that held the lock",
         FIELD(option_flag, wait_parameters, holders)},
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

	if (waits->holders && type != PROFILE_LOCK)
		return fail(error, -EINVAL,
		            "--holders does not apply to --type %s: use --type lock",
		            profile_types[type].name);
	if (waits->holders && waits->wakers)
		return fail(error, -EINVAL,
		            "--holders shows the holder alone, and --wakers both sides: give one "
		            "of them");
	if (waits->holders && waits->unwanted_states & 1U << STATE_LOCK)
		return fail(error, -EINVAL,
		            "--holders counts only the state lock: leave out --state");
	TRY(wait_selector_check(&(struct wait_selector){parameters->min_block, waits->max_block},
	                        type, error));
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
