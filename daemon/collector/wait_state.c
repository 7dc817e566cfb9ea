#include "collector/wait_state.h"

#include <fnmatch.h>

#include "base/text.h"
#include "profile/known_frames.h"

/* Only this many native frames from the leaf tell what a futex wait is for. */
#define NATIVE_FRAMES_READ 8
/* A runtime's own lock functions call its native code, so JIT frames are read further up. */
#define USER_FRAMES_READ 14

static int add_patterns(const struct option_spec *spec, const char *text, void *field,
                        struct error *error)
{
	size_t room = sizeof((struct state_patterns){0}.of[0]);
	size_t used = strlen(field);

	if (used + 1 + strlen(text) >= room)
		return fail(error, -EINVAL,
		            "the list is too long: keep it under %zu bytes, with * for what names "
		            "share",
		            room);
	snprintf((char *)field + used, room - used, ",%s", text);
	return 0;
}

static const struct option_type option_patterns = {add_patterns, .adds = true};

#define STATE_KEY(name, state)                                                               \
	{                                                                                    \
		name, .argument = "LIST",                                                    \
		      .help = "a thread that blocks under these functions is in this state", \
		      FIELD(option_patterns, state_patterns, of[state])                      \
	}

const struct option_group state_options = {
	"states",
	(const struct option_spec[]){
		STATE_KEY("lock", STATE_LOCK),
		STATE_KEY("disk", STATE_DISK),
		STATE_KEY("network", STATE_NETWORK),
		STATE_KEY("sleeping", STATE_SLEEPING),
		STATE_KEY("idle", STATE_IDLE),
		{0},
	},
};

static enum thread_state configured_state(const struct state_patterns *patterns, const char *name)
{
	for (int state = 0; state < STATE_COUNT; state++) {
		char list[sizeof(patterns->of[state])];
		char *rest = list;
		snprintf(list, sizeof(list), "%.*s", (int)sizeof(list) - 1, patterns->of[state]);
		for (char *pattern; (pattern = strsep(&rest, ","));) {
			pattern += strspn(pattern, " \t");
			for (char *end = strchr(pattern, '\0');
			     end > pattern && strchr(" \t", end[-1]);)
				*--end = '\0';
			/* An interpreted function's name is followed by its file. */
			size_t length = strlen(pattern);
			if (length && (fnmatch(pattern, name, 0) == 0 ||
			               (strncmp(name, pattern, length) == 0 &&
			                text_starts_with(name + length, " ("))))
				return state;
		}
	}
	return STATE_NONE;
}

static struct name_meaning meaning_of(struct stack_table *stacks,
                                      const struct state_patterns *patterns,
                                      const struct frame *frame)
{
	const char *name = profile_string(stacks->profile, frame->name);
	bool is_kernel = frame->kind == FRAME_KERNEL;
	size_t index = 2 * (size_t)frame->name + is_kernel;

	while (stacks->meanings.count <= index)
		VECTOR_PUSH(stacks->meanings, (struct name_meaning){0});
	struct name_meaning *known = &stacks->meanings.items[index];
	if (!known->is_known)
		*known = (struct name_meaning){
			known_frame_find(is_kernel ? PLACE_KERNEL : PLACE_USER, name),
			is_kernel ? NO_KNOWN_FRAME : known_frame_find(PLACE_FUTEX, name),
			configured_state(patterns, name), true};
	return *known;
}

void wait_state_refine(struct stack_table *stacks, const struct state_patterns *patterns,
                       struct stack stack, struct raw_sample *sample)
{
	uint16_t in_kernel = NO_KNOWN_FRAME, in_user = NO_KNOWN_FRAME;
	size_t user_frames = 0;

	for (size_t i = stack.depth; i-- > 0;) {
		const struct frame *frame = profile_frame(stacks->profile, stack.frames[i]);
		struct name_meaning meaning = meaning_of(stacks, patterns, frame);
		if (meaning.configured) {
			sample->state = meaning.configured;
			return;
		}
		if (frame->kind == FRAME_KERNEL) {
			in_kernel = MIN(in_kernel, meaning.always);
			/* After a signal, a futex wait resumes as restart_syscall, not futex. */
			if (!sample->wait.is_futex &&
			    text_equal(profile_string(stacks->profile, frame->name),
			               "futex_wait_restart")) {
				sample->wait.is_futex = true;
				sample->state = STATE_IDLE;
			}
		} else if (user_frames++ < USER_FRAMES_READ) {
			/* Keep STATE_DISK: a server's lock code may itself flush a file. */
			if (sample->state != STATE_DISK)
				in_user = MIN(in_user, meaning.always);
			if (sample->wait.is_futex &&
			    (user_frames <= NATIVE_FRAMES_READ || frame->kind == FRAME_JIT))
				in_user = MIN(in_user, meaning.in_futex);
		}
	}
	sample->state = known_frame_meaning(in_kernel) ?: known_frame_meaning(in_user) ?: (int)sample->state;
}
