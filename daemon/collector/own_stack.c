#include "collector/own_stack.h"

#include "collector/addresses.h"
#include "runtime/snapshot.h"

/* This many innermost frames may be half built, and hold stale words, which are skipped. */
#define UNFINISHED_FRAMES 2

struct continuation {
	struct collector *collector;
	struct resolver_input *input;
	struct pending_lookup pending;
	const struct frame_token *returns, *end;
	bool is_too_deep; /* The list ends before the stack does. */
	enum gap_reason cut; /* The result of the last call of follow(). */
};

static bool is_generated(const struct resolver_input *input, struct proc_addr at)
{
	const struct mapping *mapping = space_find(input->space, at);

	return mapping && (!mapping->file || mapping->file->holds_jit_code);
}

static const struct cached_address *find(struct continuation *work, const struct walk_frame *frame)
{
	return find_user_address(work->collector, work->input, frame, false, &work->pending);
}

static const struct unwind_rule *rule_of(const struct continuation *work,
                                         const struct cached_address *cached)
{
	return address_cache_rule(&work->collector->stacks.addresses, cached->rule);
}

/* The pointer into the runtime's own stack at the walk's outermost frame, or 0. */
static uint64_t find_own_pointer(struct continuation *work, const struct walk_frame *last,
                                 const struct frame_token *anchor)
{
	const struct cached_address *cached =
		is_generated(work->input, last->at) ? find(work, last) : NULL;
	const struct unwind_rule *rule = cached ? rule_of(work, cached) : NULL;

	if (!rule || rule->kind != UNWIND_ROOT)
		return 0;
	if (rule->cfa_register == REGISTER_SP)
		return anchor->address + anchor->fingerprint;
	return rule->cfa_register == REGISTER_FP ? last->frame_pointer : 0;
}

/* False at the list's end, or if the next word is not in generated code and may not be skipped. */
static bool next_caller(const struct continuation *work, const struct frame_token **next,
                        bool may_skip, struct walk_frame *ret)
{
	while (*next < work->end) {
		*ret = (struct walk_frame){{(*next)++->address - 1}};
		if (is_generated(work->input, ret->at))
			return true;
		if (!may_skip)
			break;
	}
	return false;
}

/* Adds `first` and its callers at `depth`. Gives the new depth, or 0. A NULL `walk` only counts. */
static size_t follow(struct continuation *work, struct walk_frame first, size_t depth,
                     struct walk *walk, struct user_frame *native)
{
	const struct frame_token *next = work->returns;
	size_t unfinished = depth + UNFINISHED_FRAMES;

	work->cut = GAP_TOO_MANY_FRAMES;
	for (struct walk_frame frame = first; depth < EMBER_MAX_FRAMES; depth++) {
		const struct cached_address *cached = find(work, &frame);
		if (!cached)
			return 0;
		if (walk) {
			walk->frames[depth] = frame;
			native[depth] = user_frame_of(cached);
		}
		if (rule_of(work, cached)->kind == UNWIND_ROOT) {
			work->cut = GAP_NONE;
			return depth + 1;
		}
		if (!next_caller(work, &next, depth < unfinished, &frame))
			return next == work->end && work->is_too_deep ? depth + 1 : 0;
	}
	return depth;
}

/* Finds the runtime stack's innermost frame and its depth. Only its callers stay in the list. */
static bool find_first(struct continuation *work, const struct walk *walk,
                       const struct frame_token *anchor, struct walk_frame *first, size_t *depth)
{
	if (!anchor->address) {
		*depth = walk->depth;
		return !walk->cut && next_caller(work, &work->returns, true, first);
	}
	bool is_on_own_stack = walk->frames[0].stack_pointer == anchor->address;
	if (is_on_own_stack && !walk->cut)
		return false;

	*depth = is_on_own_stack ? 0 : walk->depth - 1;
	const struct walk_frame *last = &walk->frames[*depth];
	uint64_t pointer = is_on_own_stack ? anchor->address : find_own_pointer(work, last, anchor);
	if (pointer < anchor->address)
		return false;
	while (work->returns < work->end && work->returns->fingerprint < pointer - anchor->address)
		work->returns++;
	/* Leave the stack pointer 0, so that the frame is only named, and not unwound. */
	*first = (struct walk_frame){last->at, .is_interrupted = last->is_interrupted};
	return true;
}

struct pending_lookup own_stack_continue(struct collector *collector, struct resolver_input *input,
                                         struct walk *walk, struct user_frame *native)
{
	struct snapshot snapshot;
	struct walk_frame first;
	size_t depth;

	if (!snapshot_read(&input->sample, &snapshot) || !snapshot.head.count || !walk->depth ||
	    snapshot.head.runtime != input->process->interpreter.runtime)
		return (struct pending_lookup){0};
	const struct frame_token *anchor = snapshot.tokens;
	struct continuation work = {collector,
	                            input,
	                            {0},
	                            anchor + 1,
	                            anchor + snapshot.head.count,
	                            snapshot.head.ending == SNAPSHOT_TOO_DEEP};
	if (find_first(&work, walk, anchor, &first, &depth) &&
	    follow(&work, first, depth, NULL, NULL)) {
		walk->depth = follow(&work, first, depth, walk, native);
		walk->cut = work.cut;
	}
	return work.pending;
}
