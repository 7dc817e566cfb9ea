#include "collector/slots.h"

#include "collector/tokens.h"

static void apply(struct collector *collector, const struct resolver_input *input,
                  struct slot_tokens *tokens, const struct frame *shown, struct user_frame *native)
{
	bool is_in_map = shown->kind == FRAME_JIT && !shown->gap;
	bool is_missing = false;

	if (is_in_map && tokens->yields_to_map)
		return;
	for (size_t i = 0; i < tokens->count; i++)
		is_missing |= tokens_want(collector, input, &tokens->items[i]);
	/* A jitdump that is flushed later can still name the frame. */
	if (is_missing && (is_in_map || shown->gap == GAP_JIT_NOT_IN_MAP))
		return;
	if (tokens->replaces_frame)
		native->frame = 0;
	for (size_t i = 0; i < tokens->count; i++) {
		const struct cached_address *cached =
			tokens_find_frame(collector, input, input->process->interpreter.runtime,
		                          &tokens->items[i].token);
		native->from_slots[i].frame = cached->frame;
		native->from_slots[i].callers = cached->callers;
	}
}

struct pending_lookup slots_lookup(struct collector *collector, const struct resolver_input *input,
                                   const struct walk *walk, struct user_frame *native)
{
	struct interpreter interpreter = input->process->interpreter;
	struct snapshot snapshot;
	struct slot_frame frame = {&input->sample, &snapshot, input->space, walk};

	if (interpreter.gap)
		return (struct pending_lookup){0};
	if (!snapshot_of(&input->sample, &snapshot) || snapshot.head.runtime != interpreter.runtime)
		snapshot.head.count = 0;
	if (input->sample.streams & CAPTURE_STREAMS)
		collector->generated.hurried_at = input->sample.time;
	tokens_begin(collector, input, interpreter);
	for (frame.depth = 0; frame.depth < walk->depth; frame.depth++) {
		struct user_frame *each = &native[frame.depth];
		const struct frame *shown = profile_frame(collector->stacks.profile, each->frame);
		bool is_generated = shown->kind == FRAME_JIT;
		if (!is_generated && each->code.runtime != interpreter.runtime)
			continue;

		struct slot_tokens tokens = {0};
		frame.role = each->code.role;
		if (is_generated) {
			const struct mapping *mapping =
				space_find(input->space, walk->frames[frame.depth].at);
			frame.role = mapping && mapping->file ? ROLE_EMBEDDED : ROLE_PLAIN;
		}
		runtimes[interpreter.runtime]->read_slots(&frame, &tokens);
		apply(collector, input, &tokens, shown, each);
	}
	return tokens_lookup(collector, input);
}
