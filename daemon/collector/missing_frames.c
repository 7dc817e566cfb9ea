#include "collector/missing_frames.h"

/* Real stacks have one or two. */
#define MOST_RUNTIMES 4

struct sighting {
	struct runtime_frame seen;
	size_t depth; /* From the leaf. */
};

/* Cached by name and module: a function's frames, one for each address, all give one answer. */
static struct runtime_frame recognise(struct stack_table *stacks, const struct frame *frame)
{
	const struct profile *profile = stacks->profile;
	struct recognised *known = &stacks->recognised[frame->name % RECOGNISED_SLOTS];

	if (frame->kind != FRAME_NATIVE && frame->kind != FRAME_JIT)
		return (struct runtime_frame){0};
	if (known->name != frame->name || known->module != frame->module) {
		const char *path =
			profile_string(profile, profile_module(profile, frame->module)->path);
		*known = (struct recognised){
			frame->name, frame->module,
			runtime_of_frame(profile_string(profile, frame->name), path)};
	}
	return known->as;
}

static struct runtime_frame runtime_at(struct stack_table *stacks, uint32_t id)
{
	while (stacks->runtimes.count <= id) {
		const struct frame *frame = profile_frame(stacks->profile, stacks->runtimes.count);
		VECTOR_PUSH(stacks->runtimes, recognise(stacks, frame));
	}
	return stacks->runtimes.items[id];
}

/* The marker becomes the caller of the outermost loop, or else of the innermost run of its code. */
static void keep_surest(struct sighting *best, struct sighting other)
{
	if (other.seen.sign > best->seen.sign ||
	    (other.seen.sign == best->seen.sign &&
	     (other.seen.sign != SIGN_FILE || other.depth == best->depth + 1)))
		*best = other;
}

static bool has_program_frames(const struct profile *profile, const uint32_t *frames, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		enum frame_kind kind = profile_frame(profile, frames[i])->kind;
		if (kind == FRAME_INTERPRETED || kind == FRAME_JIT)
			return true;
	}
	return false;
}

static bool is_own_stacks_entry(struct runtime_frame seen)
{
	return seen.sign == SIGN_ENTRY && runtimes[seen.runtime]->lists_returns;
}

static void insert_marker(struct profile *profile, struct runtime_frame seen,
                          struct interpreter interpreter, struct merged_stack *stack, size_t depth)
{
	uint8_t number = seen.runtime;
	struct frame marker = {
		.name = profile_add_string(profile,
	                                   missing_frames_marker(runtimes[number]->name).text),
		.kind = FRAME_MARKER,
		.gap = interpreter.runtime == number && interpreter.gap ? interpreter.gap
	               : is_own_stacks_entry(seen)                      ? GAP_FRAMES_IN_HEAP
	                                                                : runtimes[number]->gap,
	};

	if (stack->depth == EMBER_MAX_FRAMES) {
		stack->depth--;
		stack->cut = GAP_TOO_MANY_FRAMES;
	}
	/* In a stack that is too deep, the kernel's frames may push out those near the root. */
	depth = MIN(MIN(depth, stack->depth), EMBER_MAX_FRAMES * 3 / 4);
	memmove(&stack->frames[depth + 1], &stack->frames[depth],
	        (stack->depth - depth) * sizeof(*stack->frames));
	stack->frames[depth] = profile_add_frame(profile, &marker);
	stack->depth++;
}

static int outermost_first(const void *left, const void *right)
{
	return COMPARE(((const struct sighting *)right)->depth,
	               ((const struct sighting *)left)->depth);
}

void mark_missing_frames(struct stack_table *stacks, struct interpreter interpreter,
                         struct merged_stack *stack)
{
	struct sighting sightings[MOST_RUNTIMES];
	size_t count = 0;

	for (size_t depth = 0; depth < stack->depth; depth++) {
		struct sighting here = {runtime_at(stacks, stack->frames[depth]), depth};
		size_t i = 0;
		if (!here.seen.sign)
			continue;
		/* An entry function stays even if its frames were read: then none is missing. */
		if (here.seen.sign == SIGN_ENTRY && runtimes[here.seen.runtime]->summarise &&
		    has_program_frames(stacks->profile, stack->frames, depth))
			continue;
		/* With a runtime's own stacks, frames are missing only if the entry is the root. */
		if (is_own_stacks_entry(here.seen) && depth + 1 < stack->depth)
			continue;
		while (i < count && sightings[i].seen.runtime != here.seen.runtime)
			i++;
		if (i < count)
			keep_surest(&sightings[i], here);
		else if (count < MOST_RUNTIMES)
			sightings[count++] = here;
	}
	sort_array(sightings, count, sizeof(*sightings), outermost_first);
	for (size_t i = 0; i < count; i++)
		insert_marker(stacks->profile, sightings[i].seen, interpreter, stack,
		              sightings[i].depth + 1);
}
