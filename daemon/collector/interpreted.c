#include "collector/interpreted.h"

#include "collector/interpreters.h"
#include "collector/missing_frames.h"
#include "collector/own_stack.h"
#include "collector/slots.h"
#include "collector/tokens.h"
#include "runtime/snapshot.h"

#define MOST_CALL_FRAMES 5

static_assert(TOKENS_PER_FRAME == 2, "merge_trampolines tests each");

struct asleep_job {
	struct raw_sample sample;
	struct interpreter_layout layout;
	uint64_t bias;
	struct buffer snapshot;
};

static void run_asleep_job(void *context)
{
	struct asleep_job *job = context;

	snapshot_walk_asleep(&job->layout, job->bias, &job->sample, &job->snapshot);
}

static void read_asleep(struct collector *collector, struct resolver_input *input,
                        const struct pending_lookup *pending)
{
	struct asleep_job job = {
		input->sample,
		sampler_layout(collector->sampler, input->process->interpreter.layout),
		interpreters_bias(input->process)};

	input->sample.asleep.thread_pointer = 0;
	if (job.layout.version)
		pool_run_unlocked(collector->pool, run_asleep_job, &job);
	input->snapshot = job.snapshot;
	input->sample.snapshot = input->snapshot.data;
	input->sample.snapshot_size = input->snapshot.size;
}

struct pending_lookup interpreted_lookup(struct collector *collector, struct resolver_input *input,
                                         struct walk *walk, struct user_frame *native)
{
	struct interpreter interpreter = input->process->interpreter;

	if (runtimes[interpreter.runtime]->read_slots)
		return slots_lookup(collector, input, walk, native);
	if (input->sample.asleep.thread_pointer && interpreter.layout &&
	    runtimes[interpreter.runtime]->walk)
		return (struct pending_lookup){read_asleep, &input->process->is_busy};
	if (runtimes[interpreter.runtime]->lists_returns)
		return own_stack_continue(collector, input, walk, native);
	return (struct pending_lookup){0};
}

struct frame_merge {
	struct collector *collector;
	const struct resolver_input *input;
	struct merged_stack *stack;
	struct snapshot snapshot;
	size_t next, anchor; /* The tokens between these run in one native frame. */
	size_t idle_loops; /* This many of the innermost loops have no interpreted frame. */
};

static inline void push_inlined(struct frame_merge *merge, uint32_t first, uint32_t others)
{
	const uint32_t *callers = stack_table_callers(&merge->collector->stacks, others);
	struct merged_stack *stack = merge->stack;

	for (uint32_t id = first; id; id = *callers++) {
		if (stack->depth == EMBER_MAX_FRAMES)
			stack->cut = GAP_TOO_MANY_FRAMES;
		else
			stack->frames[stack->depth++] = id;
	}
}

static inline void push(struct frame_merge *merge, struct user_frame frame)
{
	push_inlined(merge, frame.frame, frame.callers);
	for (size_t i = 0; i < ARRAY_LENGTH(frame.from_slots); i++)
		if (frame.from_slots[i].frame)
			push_inlined(merge, frame.from_slots[i].frame, frame.from_slots[i].callers);
}

static void find_anchor(struct frame_merge *merge)
{
	merge->anchor = merge->next;
	while (merge->anchor < merge->snapshot.head.count &&
	       merge->snapshot.tokens[merge->anchor].position != TOKEN_ANCHOR)
		merge->anchor++;
}

static void push_run(struct frame_merge *merge)
{
	for (; merge->next < merge->anchor; merge->next++)
		if (merge->snapshot.tokens[merge->next].position != TOKEN_EVIDENCE)
			push(merge,
			     user_frame_of(tokens_find_frame(
				     merge->collector, merge->input, merge->snapshot.head.runtime,
				     &merge->snapshot.tokens[merge->next])));
	merge->next++;
	find_anchor(merge);
}

/* The anchor is the address of a local variable of the loop, so this works even without symbols. */
static bool holds_anchor(const struct frame_merge *merge, const struct walk *walk, size_t depth)
{
	if (merge->anchor >= merge->snapshot.head.count || depth + 1 == walk->depth)
		return false;
	uint64_t anchor = merge->snapshot.tokens[merge->anchor].address;
	return anchor >= walk->frames[depth].stack_pointer &&
	       anchor < walk->frames[depth + 1].stack_pointer;
}

static bool is_loop(const struct frame_merge *merge, const struct user_frame *native)
{
	return native->code.role == ROLE_INTERPRETER &&
	       native->code.runtime == merge->snapshot.head.runtime;
}

static bool awaits_loop(const struct frame_merge *merge)
{
	return merge->anchor < merge->snapshot.head.count &&
	       !merge->snapshot.tokens[merge->anchor].address;
}

/*
 * An interpreter does not push a frame and enter its loop at the same instant, nor pop and return.
 * So the innermost loop may lack its frame, or the reverse. Only complete stacks can show that.
 */
static void match_counts(struct frame_merge *merge, const struct walk *walk,
                         const struct user_frame *native)
{
	const struct snapshot_head *head = &merge->snapshot.head;
	size_t loops = 0, runs = 0;

	if (!awaits_loop(merge) || (walk->cut && !walk->ends_at_zero) ||
	    head->ending != SNAPSHOT_WHOLE)
		return;
	for (size_t depth = 0; depth < walk->depth; depth++)
		loops += is_loop(merge, &native[depth]);
	for (size_t i = 0; i < head->count; i++)
		runs += merge->snapshot.tokens[i].position == TOKEN_ANCHOR;
	/*
	 * A fiber's stack ends in a return address of 0. It is complete if the loops of all the
	 * fiber's frames were found.
	 */
	if (walk->ends_at_zero && loops + 1 >= runs && loops)
		merge->stack->cut = GAP_NONE;
	if (loops == runs + 1 || (loops > runs && runtimes[head->runtime]->repeats_loop))
		merge->idle_loops = loops - runs;
	if (runs == loops + 1) {
		merge->next = merge->anchor + 1;
		find_anchor(merge);
	}
}

/* Counts the frames that only lead from one loop to the next. A stripped file names only some. */
static size_t count_call_frames(const struct frame_merge *merge, const struct walk *walk,
                                const struct user_frame *native, size_t loop)
{
	const struct profile *profile = merge->collector->stacks.profile;
	uint32_t module = profile_frame(profile, native[loop].frame)->module;
	bool has_call = false;

	for (size_t depth = loop + 1; depth < MIN(walk->depth, loop + 1 + MOST_CALL_FRAMES);
	     depth++) {
		const struct frame *frame = profile_frame(profile, native[depth].frame);
		if (is_loop(merge, &native[depth]))
			return has_call ? depth - loop - 1 : 0;
		if (native[depth].code.role == ROLE_CALL)
			has_call = true;
		else if (!frame_is_unnamed(frame) || frame->module != module)
			break;
	}
	return 0;
}

static void merge_frames(struct frame_merge *merge, const struct walk *walk,
                         const struct user_frame *native)
{
	const struct snapshot_head *head = &merge->snapshot.head;

	find_anchor(merge);
	match_counts(merge, walk, native);
	for (size_t depth = 0; depth < walk->depth; depth++) {
		enum code_role role = native[depth].code.role;
		bool is_at_break = head->ending != SNAPSHOT_WHOLE && merge->anchor >= head->count;
		bool is_own_loop = is_loop(merge, &native[depth]);
		if (is_at_break && role == ROLE_INTERPRETER)
			break;
		if (is_own_loop && merge->idle_loops)
			merge->idle_loops--;
		else if (awaits_loop(merge) ? is_own_loop : holds_anchor(merge, walk, depth))
			push_run(merge);
		else if (role != ROLE_TRAMPOLINE && role != ROLE_INNER_LOOP)
			push(merge, native[depth]);
		if (is_own_loop && awaits_loop(merge))
			depth += count_call_frames(merge, walk, native, depth);
	}
	/* Where the native stack is cut, the interpreted frames beyond it are still shown. */
	if (head->ending == SNAPSHOT_TOO_DEEP)
		merge->stack->cut = GAP_TOO_MANY_FRAMES;
	else if (head->ending == SNAPSHOT_BROKEN || (merge->next < head->count && !walk->cut))
		merge->stack->cut = GAP_INTERPRETER_CHAIN;
	while (merge->next < head->count)
		push_run(merge);
}

static void merge_trampolines(struct frame_merge *merge, const struct walk *walk,
                              const struct user_frame *native)
{
	struct merged_stack *stack = merge->stack;

	for (size_t depth = 0; depth < walk->depth; depth++) {
		const struct user_frame *frame = &native[depth];
		if (depth + 1 < walk->depth && frame[1].code.role == ROLE_TRAMPOLINE)
			continue;
		/* Fast path: nearly every address gives exactly one frame. */
		if (frame->frame && stack->depth < EMBER_MAX_FRAMES &&
		    !(frame->callers | frame->from_slots[0].frame | frame->from_slots[1].frame))
			stack->frames[stack->depth++] = frame->frame;
		else
			push(merge, *frame);
	}
}

void interpreted_merge(struct collector *collector, const struct resolver_input *input,
                       const struct walk *walk, const struct user_frame *native,
                       struct merged_stack *ret)
{
	struct frame_merge merge = {collector, input, ret};
	const struct snapshot_head *head = &merge.snapshot.head;
	struct interpreter interpreter = input->process->interpreter;
	bool has_snapshot = snapshot_of(&input->sample, &merge.snapshot);

	ret->depth = 0;
	ret->cut = walk->cut;
	if (runtimes[has_snapshot ? head->runtime : RUNTIME_NONE]->read_slots)
		has_snapshot = false;
	else if (head->ending == SNAPSHOT_REFUSED)
		interpreter = (struct interpreter){head->runtime, GAP_RUNTIME_REFUSED};
	if (has_snapshot && head->ending != SNAPSHOT_REFUSED)
		merge_frames(&merge, walk, native);
	else
		merge_trampolines(&merge, walk, native);
	mark_missing_frames(&collector->stacks, interpreter, ret);
}
