#include "collector/wakers.h"

#include "base/text.h"
#include "ember/limits.h"

static struct waker *slot_of(struct wakers *wakers, const struct raw_sample *sample)
{
	return &wakers->slots[sample->wait.wake % WAKER_SLOTS];
}

void wakers_expect(struct wakers *wakers, const struct raw_sample *waker)
{
	*slot_of(wakers, waker) = (struct waker){waker->wait.wake, .is_awaited = true};
}

static uint32_t add_name(struct profile *profile, const char *name)
{
	struct frame frame = {
		.name = profile_add_text(profile, name, strnlen(name, TASK_NAME_SIZE)),
		.kind = FRAME_MARKER};

	return profile_add_frame(profile, &frame);
}

static bool enters_interrupt(const struct profile *profile, uint32_t id)
{
	const struct frame *frame = profile_frame(profile, id);

	return frame->kind == FRAME_KERNEL &&
	       STARTS_WITH_ANY(profile_string(profile, frame->name), "asm_sysvec_",
	                       "asm_common_interrupt", "asm_fred_entry", "el1h_64_irq",
	                       "el0t_64_irq");
}

void wakers_keep(struct wakers *wakers, struct stack_table *stacks, const struct raw_sample *waker,
                 struct stack stack)
{
	struct waker *slot = slot_of(wakers, waker);
	uint32_t frames[EMBER_MAX_FRAMES];
	bool is_interrupt = false;
	size_t depth = 0;

	if (slot->wake != waker->wait.wake)
		return;
	/* Stop at an interrupt's entry: the interrupted task had no part in the wake-up. */
	while (depth < MIN(stack.depth, EMBER_MAX_FRAMES - 1) && !is_interrupt) {
		frames[depth] = stack.frames[stack.depth - 1 - depth];
		is_interrupt = enters_interrupt(stacks->profile, frames[depth++]);
	}
	frames[depth++] = add_name(stacks->profile, is_interrupt ? "[interrupt]" : waker->thread);
	*slot = (struct waker){slot->wake, stacks->epoch,
	                       profile_add_stack(stacks->profile, frames, depth),
	                       .is_interrupt = is_interrupt};
}

bool *wakers_awaited(struct wakers *wakers, const struct raw_sample *wait)
{
	struct waker *slot = slot_of(wakers, wait);

	return slot->is_awaited && slot->wake == wait->wait.wake && !wait->wait.is_waker
	               ? &slot->is_awaited
	               : NULL;
}

static bool holds_waker_of(const struct waker *slot, const struct stack_table *stacks,
                           const struct raw_sample *wait)
{
	return wait->wait.wake && slot->wake == wait->wait.wake && !slot->is_awaited &&
	       slot->epoch == stacks->epoch;
}

/* A wait that timed out, or that goes on, was not ended by a holder. */
static uint32_t add_holder(const struct waker *slot, struct stack_table *stacks,
                           const struct raw_sample *wait)
{
	uint32_t frames[EMBER_MAX_FRAMES];

	if (!holds_waker_of(slot, stacks, wait) || slot->is_interrupt) {
		frames[0] = add_name(stacks->profile,
		                     wait->wait.has_ended ? "[holder unknown]" : "[still held]");
		return profile_add_stack(stacks->profile, frames, 1);
	}

	struct stack waker = profile_stack(stacks->profile, slot->stack);
	size_t depth = waker.depth - 1;
	for (size_t i = 0; i < depth; i++)
		frames[i] = waker.frames[depth - 1 - i];
	return profile_add_stack(stacks->profile, frames, depth);
}

uint32_t wakers_join(struct wakers *wakers, struct stack_table *stacks,
                     const struct raw_sample *wait, struct stack stack)
{
	struct profile *profile = stacks->profile;
	const struct waker *slot = slot_of(wakers, wait);
	uint32_t frames[EMBER_MAX_FRAMES];

	if (wait->wait.is_for_holder)
		return add_holder(slot, stacks, wait);
	if (!wait->wait.wake || stack.depth + 2 > EMBER_MAX_FRAMES)
		return profile_add_stack(profile, stack.frames, stack.depth);
	size_t depth = stack.depth;
	memcpy(frames, stack.frames, depth * sizeof(*frames));
	frames[depth++] = add_name(profile, "--");
	if (!holds_waker_of(slot, stacks, wait)) {
		frames[depth++] = add_name(profile, "[waker lost]");
		return profile_add_stack(profile, frames, depth);
	}

	struct stack waker = profile_stack(profile, slot->stack);
	size_t kept = MIN(waker.depth, EMBER_MAX_FRAMES - depth);
	memcpy(frames + depth, waker.frames, kept * sizeof(*frames));
	if (kept < waker.depth)
		frames[depth + kept - 1] = profile_add_marker(profile, GAP_TOO_MANY_FRAMES);
	return profile_add_stack(profile, frames, depth + kept);
}
