#include "collector/interpreted.h"

#include "collector/missing_frames.h"
#include "collector/slots.h"
#include "collector/tokens.h"
#include "runtime/snapshot.h"

void interpreted_notice(struct collector *collector, const struct resolver_input *input,
                        struct interpreter interpreter)
{
	const struct raw_sample *sample = &input->sample;
	const struct runtime *runtime = runtimes[interpreter.runtime];

	if (!interpreter.version || sample->user.is_32_bit) {
		interpreter.gap = GAP_RUNTIME_VERSION;
		input->process->advice |= runtime->version_advice;
	} else if (!sample->is_described && !runtime->read_slots) {
		interpreter.gap = GAP_RUNTIME_SAMPLER;
		input->process->advice |= runtime->sampler_advice;
	} else if (sample->program && RUNTIMES_WITH_BPF & 1U << interpreter.runtime) {
		sampler_take_snapshots(collector->sampler, sample->program, interpreter);
	}
	input->process->interpreter = interpreter;
}

struct asleep_job {
	struct raw_sample sample;
	struct interpreter interpreter;
	struct buffer snapshot;
};

static void run_asleep_job(void *context)
{
	struct asleep_job *job = context;

	snapshot_walk_asleep(job->interpreter, &job->sample, &job->snapshot);
}

static void read_asleep(struct collector *collector, struct resolver_input *input,
                        const struct pending_lookup *pending)
{
	struct asleep_job job = {input->sample,
	                         sampler_interpreter(collector->sampler, input->sample.program)};

	input->sample.asleep.thread_pointer = 0;
	pool_run_unlocked(collector->pool, run_asleep_job, &job);
	input->snapshot = job.snapshot;
	input->sample.snapshot = input->snapshot.data;
	input->sample.snapshot_size = input->snapshot.size;
}

struct pending_lookup interpreted_lookup(struct collector *collector,
                                         const struct resolver_input *input,
                                         const struct walk *walk, struct user_frame *native)
{
	const struct raw_sample *sample = &input->sample;

	if (runtimes[input->process->interpreter.runtime]->read_slots)
		return slots_lookup(collector, input, walk, native);
	if (sample->asleep.thread_pointer &&
	    runtimes[sampler_interpreter(collector->sampler, sample->program).runtime]->walk)
		return (struct pending_lookup){read_asleep, &input->process->is_busy};
	return (struct pending_lookup){0};
}

struct frame_merge {
	struct collector *collector;
	const struct resolver_input *input;
	struct merged_stack *stack;
	struct snapshot snapshot;
	size_t next, anchor; /* The tokens between these run in one native frame. */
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
		push(merge, user_frame_of(tokens_find_frame(merge->collector, merge->input,
		                                            merge->snapshot.head.runtime,
		                                            &merge->snapshot.tokens[merge->next])));
	merge->next++;
	find_anchor(merge);
}

/* The anchor is a variable of the loop, so this holds whether or not that function has a name. */
static bool holds_anchor(const struct frame_merge *merge, const struct walk *walk, size_t depth)
{
	if (merge->anchor >= merge->snapshot.head.count || depth + 1 == walk->depth)
		return false;
	uint64_t anchor = merge->snapshot.tokens[merge->anchor].address;
	return anchor >= walk->frames[depth].stack_pointer &&
	       anchor < walk->frames[depth + 1].stack_pointer;
}

static void merge_frames(struct frame_merge *merge, const struct walk *walk,
                         const struct user_frame *native)
{
	const struct snapshot_head *head = &merge->snapshot.head;

	find_anchor(merge);
	for (size_t depth = 0; depth < walk->depth; depth++) {
		bool is_at_break = head->ending != SNAPSHOT_WHOLE && merge->anchor >= head->count;
		if (is_at_break && native[depth].code.role == ROLE_INTERPRETER)
			break;
		if (holds_anchor(merge, walk, depth))
			push_run(merge);
		else if (native[depth].code.role != ROLE_TRAMPOLINE)
			push(merge, native[depth]);
	}
	/* Where the native stack is cut, the interpreted frames beyond it are still worth showing.
	 */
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
	for (size_t depth = 0; depth < walk->depth; depth++)
		if (depth + 1 == walk->depth || native[depth + 1].code.role != ROLE_TRAMPOLINE)
			push(merge, native[depth]);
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
