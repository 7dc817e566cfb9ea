#include "collector/interpreted.h"

#include "collector/missing_frames.h"
#include "runtime/python/python.h"
#include "runtime/python/python_asleep.h"

#define MOST_MEMORY (2 * MIB)
/* Address keys for interpreted code have no JIT process's serial, and this in their generation. */
#define INTERPRETED_ADDRESS (1U << 29)

struct code_key {
	uint64_t address;
	uint32_t fingerprint, process;
};

void interpreted_notice(struct collector *collector, const struct resolver_input *input,
                        uint8_t version)
{
	const struct raw_sample *sample = &input->sample;

	if (!version || sample->user.is_32_bit)
		input->process->advice |= ADVICE_PYTHON_VERSION;
	else if (!sample->is_described)
		input->process->advice |= ADVICE_PYTHON_SAMPLER;
	else if (sample->program)
		sampler_read_python(collector->sampler, sample->program, version);
}

static struct code_key key_of(const struct resolver_input *input, const struct python_entry *entry)
{
	return (struct code_key){entry->address, entry->fingerprint, input->process->serial};
}

static uint32_t find_summary(const struct interpreted *known, struct code_key key)
{
	uint32_t id = intern_find(&known->keys, &key, sizeof(key));

	return id == INTERN_ABSENT ? id : known->summary_ids.items[id];
}

static void add_summary(struct interpreted *known, struct code_key key,
                        const struct buffer *summary)
{
	if (intern_add(&known->keys, &key, sizeof(key)) == known->summary_ids.count)
		VECTOR_PUSH(known->summary_ids,
		            intern_add(&known->summaries, summary->data, summary->size));
}

static void keep_within_budget(struct collector *collector)
{
	struct interpreted *known = &collector->interpreted;

	if (intern_memory(&known->keys) + intern_memory(&known->summaries) <= MOST_MEMORY)
		return;
	intern_deinit(&known->keys);
	intern_deinit(&known->summaries);
	free(known->summary_ids.items);
	*known = (struct interpreted){.epoch = known->epoch + 1};
	sampler_resend_python(collector->sampler);
}

static bool is_missing(const struct collector *collector, const struct resolver_input *input,
                       const struct python_entry *entry)
{
	return entry->instruction != PYTHON_ANCHOR &&
	       find_summary(&collector->interpreted, key_of(input, entry)) == INTERN_ABSENT;
}

struct code_job {
	struct python_frames frames;
	const struct python_entry *entry;
	uint32_t pid, tid;
	struct buffer summary;
	bool found;
};

static void run_code_job(void *context)
{
	struct code_job *job = context;

	/* If the pid is another process's by now, the fingerprint does not match. */
	job->found = python_summarise(&job->frames, job->entry, job->pid, &job->summary) ||
	             python_summarise(&job->frames, job->entry, job->tid, &job->summary);
}

static void read_code(struct collector *collector, struct resolver_input *input,
                      const struct pending_lookup *pending)
{
	struct code_job job = {.pid = input->sample.pid, .tid = input->sample.tid};

	input->code_asked = true;
	python_frames_of(&input->sample, &job.frames);
	for (size_t i = 0; i < job.frames.head.count; i++) {
		job.entry = &job.frames.entries[i];
		if (!is_missing(collector, input, job.entry))
			continue;
		pool_run_unlocked(collector->pool, run_code_job, &job);
		if (job.found)
			add_summary(&collector->interpreted, key_of(input, job.entry),
			            &job.summary);
	}
	buffer_deinit(&job.summary);
}

struct pending_lookup interpreted_learn(struct collector *collector,
                                        const struct resolver_input *input)
{
	AUTO_BUFFER struct buffer summary = {0};
	struct python_frames frames;
	struct pending_lookup pending = {0};

	if (input->code_asked || !python_frames_of(&input->sample, &frames))
		return pending;
	keep_within_budget(collector);
	for (size_t i = 0; i < frames.head.count; i++) {
		const struct python_entry *entry = &frames.entries[i];
		if (!is_missing(collector, input, entry))
			continue;
		if (python_summarise(&frames, entry, 0, &summary))
			add_summary(&collector->interpreted, key_of(input, entry), &summary);
		else
			pending = (struct pending_lookup){read_code, &input->process->is_busy};
	}
	return pending;
}

struct frames_job {
	struct raw_sample sample;
	uint8_t version;
	struct buffer frames;
};

static void run_frames_job(void *context)
{
	struct frames_job *job = context;

	python_read_asleep(&job->sample, job->version, &job->frames);
}

static void read_frames(struct collector *collector, struct resolver_input *input,
                        const struct pending_lookup *pending)
{
	struct frames_job job = {input->sample,
	                         sampler_python_version(collector->sampler, input->sample.program)};

	input->sample.asleep.thread_pointer = 0;
	pool_run_unlocked(collector->pool, run_frames_job, &job);
	input->python = job.frames;
	input->sample.python = input->python.data;
	input->sample.python_size = input->python.size;
}

struct pending_lookup interpreted_frames_lookup(struct collector *collector,
                                                const struct resolver_input *input)
{
	if (!input->sample.asleep.thread_pointer ||
	    !sampler_python_version(collector->sampler, input->sample.program))
		return (struct pending_lookup){0};
	return (struct pending_lookup){read_frames, &input->process->is_busy};
}

/* 0 for one that is not to be shown. */
static uint32_t frame_of(struct collector *collector, const struct resolver_input *input,
                         const struct python_entry *entry)
{
	const struct interpreted *known = &collector->interpreted;
	struct profile *profile = collector->stacks.profile;
	uint32_t id = find_summary(known, key_of(input, entry));
	struct address_key key = {(uint64_t)id << 32 | (uint32_t)entry->instruction, 0,
	                          ADDRESS_IN_PROCESS,
	                          INTERPRETED_ADDRESS | known->epoch % INTERPRETED_ADDRESS};
	const struct cached_address *cached = stack_table_find(&collector->stacks, key);

	if (cached)
		return cached->frame;
	struct frame frame = {.module = profile_add_module(profile, "[python]", ""),
	                      .kind = FRAME_INTERPRETED};
	if (id == INTERN_ABSENT) {
		frame.gap = GAP_CODE_GONE;
		frame.name = profile_add_string(profile, gap_marker(frame.gap));
		return profile_add_frame(profile, &frame);
	}

	struct cursor summary = cursor_over(intern_key(&known->summaries, id),
	                                    intern_key_size(&known->summaries, id));
	struct code_description description;
	bool is_shown = python_describe(summary, &description);
	frame.name = profile_add_string(profile, description.name);
	frame.file = profile_add_string(profile, description.file);
	frame.line = python_line(summary, entry->instruction);
	return stack_table_add(&collector->stacks, key, (struct unwind_rule){0},
	                       is_shown ? &frame : &(struct frame){0})
	        ->frame;
}

struct frame_merge {
	struct collector *collector;
	const struct resolver_input *input;
	struct python_frames frames;
	size_t next, anchor; /* The entries between these run in one C frame. */
	struct merged_stack *stack;
};

static void push(struct merged_stack *stack, uint32_t frame)
{
	if (stack->depth == EMBER_MAX_FRAMES)
		stack->cut = GAP_TOO_MANY_FRAMES;
	else if (frame)
		stack->frames[stack->depth++] = frame;
}

static void find_anchor(struct frame_merge *merge)
{
	merge->anchor = merge->next;
	while (merge->anchor < merge->frames.head.count &&
	       merge->frames.entries[merge->anchor].instruction != PYTHON_ANCHOR)
		merge->anchor++;
}

static void push_run(struct frame_merge *merge)
{
	for (; merge->next < merge->anchor; merge->next++)
		push(merge->stack,
		     frame_of(merge->collector, merge->input, &merge->frames.entries[merge->next]));
	merge->next++;
	find_anchor(merge);
}

/* The anchor is a variable of the loop, so this holds whether or not that function has a name. */
static bool holds_anchor(const struct frame_merge *merge, const struct walk *walk, size_t depth)
{
	if (merge->anchor >= merge->frames.head.count || depth + 1 == walk->depth)
		return false;
	uint64_t anchor = merge->frames.entries[merge->anchor].address;
	return anchor >= walk->frames[depth].stack_pointer &&
	       anchor < walk->frames[depth + 1].stack_pointer;
}

static void merge_frames(struct frame_merge *merge, const struct walk *walk,
                         const struct user_frame *native)
{
	const struct python_stack *head = &merge->frames.head;

	find_anchor(merge);
	for (size_t depth = 0; depth < walk->depth; depth++) {
		bool is_at_break = head->ending != PYTHON_WHOLE && merge->anchor >= head->count;
		if (is_at_break && native[depth].role == ROLE_INTERPRETER)
			break;
		if (holds_anchor(merge, walk, depth))
			push_run(merge);
		else if (native[depth].role != ROLE_TRAMPOLINE)
			push(merge->stack, native[depth].frame);
	}
	/* Where the native stack is cut, the Python frames beyond it are still worth showing. */
	if (head->ending == PYTHON_TOO_DEEP)
		merge->stack->cut = GAP_TOO_MANY_FRAMES;
	else if (head->ending == PYTHON_BROKEN || (merge->next < head->count && !walk->cut))
		merge->stack->cut = GAP_INTERPRETER_CHAIN;
	while (merge->next < head->count)
		push_run(merge);
}

static void merge_trampolines(const struct walk *walk, const struct user_frame *native,
                              struct merged_stack *stack)
{
	for (size_t depth = 0; depth < walk->depth; depth++)
		if (depth + 1 == walk->depth || native[depth + 1].role != ROLE_TRAMPOLINE)
			push(stack, native[depth].frame);
}

void interpreted_merge(struct collector *collector, const struct resolver_input *input,
                       const struct walk *walk, const struct user_frame *native,
                       struct merged_stack *ret)
{
	struct frame_merge merge = {collector, input, .stack = ret};

	ret->depth = 0;
	ret->cut = walk->cut;
	if (input->sample.python_size && python_frames_of(&input->sample, &merge.frames))
		merge_frames(&merge, walk, native);
	else
		merge_trampolines(walk, native, ret);
	mark_missing_frames(&collector->stacks, input->process->advice, ret);
}
