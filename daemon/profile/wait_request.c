#include "profile/wait_request.h"

#include <string.h>

#include "base/memory.h"
#include "model/thread_state.h"
#include "options/completion.h"

#define ALL_STATES ((1U << STATE_COUNT) - (1U << STATE_USER))

static int find_state(const char *name, struct error *error)
{
	char known[STATE_COUNT * 16];
	char *end = known;

	for (int state = STATE_USER; state < STATE_COUNT; state++) {
		if (strcasecmp(name, thread_state_names[state]) == 0)
			return state;
		end = stpcpy(stpcpy(end, end > known ? ", " : ""), thread_state_names[state]);
	}
	return fail(error, -EINVAL, "'%s' is not a state: choose among %s", name, known);
}

static int read_states(const struct option_spec *spec, const char *text, void *field,
                       struct error *error)
{
	AUTO_FREE char *copy = copy_text(text);
	uint32_t named = 0;
	uint32_t excluded = 0;

	for (char *name, *rest = copy; (name = strsep(&rest, ","));) {
		name += strspn(name, " ");
		bool is_excluded = *name == '!';
		int state = find_state(name + is_excluded, error);
		TRY(state);
		*(is_excluded ? &excluded : &named) |= 1U << state;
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
	for (int state = STATE_USER; state < STATE_COUNT; state++)
		completion_offer(completion, thread_state_names[state], NULL);
}

static const struct option_type option_states = {read_states, NULL, complete_states};

const struct option_group wait_options = {
	"For offcpu, wall and lock",
	(const struct option_spec[]){
		{"min-block", .argument = "D",
                 .help = "only waits of at least this long, such as 5ms",
                 FIELD(option_duration, wait_request, min_block)},
		{"max-block", .argument = "D", .help = "only waits of at most this long", .min = 1,
                 FIELD(option_duration, wait_request, max_block)},
		{"state", .argument = "LIST",
                 .help = "only these states, such as disk,lock or '!idle'",
                 FIELD(option_states, wait_request, unwanted_states)},
		{"wakers", .help = "add the stack that ended each wait",
                 FIELD(option_flag, wait_request, wakers)},
		{0},
	},
};

int wait_request_check(const struct wait_request *request, enum profile_type type,
                       struct error *error)
{
	uint32_t possible =
		type == PROFILE_LOCK ? 1U << STATE_LOCK | 1U << STATE_IDLE | 1U << STATE_SLEEPING
		: type == PROFILE_OFFCPU ? ALL_STATES & ~(1U << STATE_USER | 1U << STATE_KERNEL)
					 : ALL_STATES;
	const char *given = request->min_block         ? "min-block"
	                    : request->max_block       ? "max-block"
	                    : request->unwanted_states ? "state"
	                    : request->wakers          ? "wakers"
	                                               : NULL;

	if (given && type != PROFILE_OFFCPU && type != PROFILE_WALL && type != PROFILE_LOCK)
		return fail(error, -EINVAL,
		            "--%s does not apply to --type %s: use --type offcpu, wall or lock",
		            given, profile_types[type].name);
	if (request->max_block && request->min_block > request->max_block)
		return fail(error, -EINVAL,
		            "--min-block is above --max-block, so no wait could match: swap them");
	if (!(possible & ~request->unwanted_states))
		return fail(error, -EINVAL,
		            "--type %s has no time in the states of --state: use --type wall",
		            profile_types[type].name);
	return 0;
}

void wait_request_apply(const struct wait_request *request, struct trigger_options *options)
{
	options->min_block = request->min_block;
	options->max_block = request->max_block;
	options->unwanted_states = request->unwanted_states;
	options->flags |=
		(request->wakers ? TRIGGER_WAKERS : 0) | (request->snapshot ? TRIGGER_SNAPSHOT : 0);
}
