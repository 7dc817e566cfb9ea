#include "collector/resolve.h"

#include "base/text.h"
#include "collector/addresses.h"
#include "collector/generated.h"
#include "collector/interpreted.h"
#include "collector/interpreters.h"
#include "collector/label_sources.h"
#include "collector/moved.h"
#include "collector/own_labels.h"
#include "collector/reader_frames.h"
#include "collector/recorder/rows.h"
#include "collector/tokens.h"
#include "collector/wait_state.h"
#include "runtime/native_runtime.h"
#include "unwind/unwind.h"

#define MAX_KERNEL_FRAMES 127
/* Without BPF nothing tells of a move to another cgroup, so it is read again about every 2 s. */
#define CGROUP_REREAD_SHIFT 31

struct resolution {
	struct collector *collector;
	struct resolver_input *input;
	enum patience patience;
	struct pending_lookup pending;

	struct walk walk;
	/* The addresses that the unwinder asked about, which are nearly always the frames it
	 * returns.
	 */
	struct proc_addr asked[EMBER_MAX_FRAMES];
	struct user_frame native[EMBER_MAX_FRAMES];
	size_t asked_count;
	struct unwind_rule leaf_rule;

	/* Filled from the end, leaf first, so that it reads from the root. */
	uint32_t frames[EMBER_MAX_FRAMES];
	size_t first;
	enum gap_reason marker;
};

static bool is_waiting(struct resolution *work)
{
	if (work->patience == MUST_FINISH)
		work->pending.perform = NULL;
	return work->pending.perform != NULL;
}

static void push_frames(struct resolution *work, const uint32_t *frames, size_t count)
{
	/* frames[0] is kept free for the gap marker. */
	size_t first = work->first, fitting = MIN(count, first - 1);

	for (size_t i = 0; i < fitting; i++)
		work->frames[--first] = frames[i];
	work->first = first;
	if (fitting < count)
		work->marker = GAP_TOO_MANY_FRAMES;
}

static void push_frame(struct resolution *work, uint32_t frame)
{
	push_frames(work, &frame, 1);
}

static bool passes(const struct resolution *work, enum landmark landmark)
{
	const struct raw_sample *sample = &work->input->sample;
	const struct kallsyms *table = work->collector->kernel.table;

	return table && kallsyms_passes(table, landmark, sample->kernel, sample->kernel_depth);
}

/* Works out from the kernel's stack what BPF would have seen. False for plain idling. */
static bool describe(struct resolution *work)
{
	struct raw_sample *sample = &work->input->sample;

	if (sample->context == CONTEXT_IDLE)
		return passes(work, LANDMARK_SOFTIRQ);
	if (sample->context == CONTEXT_OUTSIDE)
		return true;
	if (passes(work, LANDMARK_EXEC))
		sample->context = CONTEXT_EXEC;
	else if (sample->user.stack_size == 0 && passes(work, LANDMARK_EXIT))
		sample->context = CONTEXT_EXIT;
	if (work->input->process)
		sample->cgroup_token = (uint64_t)work->input->process->serial << 32 |
		                       (uint32_t)(sample->time >> CGROUP_REREAD_SHIFT);
	return true;
}

static void push_marker(struct resolution *work, const char *name, size_t length)
{
	struct profile *profile = work->collector->stacks.profile;
	struct frame leaf = {
		.name = profile_add_text(profile, name, length),
		.kind = FRAME_MARKER,
	};

	push_frame(work, profile_add_frame(profile, &leaf));
}

/* Names the process that had the CPU during the wait. It ran, so it was sampled and is known. */
static void push_neighbour(struct resolution *work)
{
	const struct process *process =
		processes_find(&work->collector->processes, work->input->sample.wait.neighbour);
	char name[LEAF_NAME_SIZE];

	if (!process || !process->comm[0])
		return;
	snprintf(name, sizeof(name), LEAF_BEHIND "%.*s]", TASK_NAME_SIZE, process->comm);
	push_marker(work, name, strlen(name));
}

static bool is_tracing(const struct profile *profile, uint32_t frame)
{
	return STARTS_WITH_ANY(profile_string(profile, profile_frame(profile, frame)->name), "bpf_",
	                       "__bpf_", "__traceiter_", "perf_trace_", "trace_");
}

/* Subtracts 1 from a return address, which lies past its function if the call came last. */
static uint64_t kernel_address(const struct raw_sample *sample, size_t depth)
{
	return sample->kernel[depth] - (depth > 0);
}

static void push_kernel_frames(struct resolution *work)
{
	const struct raw_sample *sample = &work->input->sample;
	const struct profile *profile = work->collector->stacks.profile;
	size_t depth = MIN(sample->kernel_depth, MAX_KERNEL_FRAMES);
	uint32_t previous = 0;

	for (size_t i = 0; i < depth; i++)
		prefetch_kernel_frame(work->collector, kernel_address(sample, i));
	for (size_t i = 0; i < depth; i++) {
		uint32_t frame = find_kernel_frame(work->collector, sample->time,
		                                   kernel_address(sample, i), &work->pending);
		if (is_waiting(work))
			return;
		if (!frame)
			frame = unnamed_kernel_frame(work->collector, GAP_NAME_LATE);
		if (sample->is_traced && !previous && is_tracing(profile, frame))
			continue;
		if (frame != previous || !frame_is_unnamed(profile_frame(profile, frame)))
			push_frame(work, frame);
		previous = frame;
	}
}

static const struct unwind_rule *find_rule(void *context, const struct walk_frame *walked)
{
	struct resolution *work = context;
	const struct cached_address *cached =
		walked->is_doubted ? NULL
				   : find_nearby_address(&work->collector->stacks,
	                                                 &work->input->last_code, walked->at);

	if (!cached)
		cached = find_user_address(work->collector, work->input, walked, walked->is_doubted,
		                           &work->pending);
	if (!cached)
		return NULL;
	const struct unwind_rule *rule =
		address_cache_rule(&work->collector->stacks.addresses, cached->rule);
	if (work->asked_count == 0 && leaf_has_no_frame(work->input, cached)) {
		work->leaf_rule = unwind_rule_fixed_frame(0);
		rule = &work->leaf_rule;
	}
	if (rule->flags & RULE_OTHER_STACK && work->input->sample.program)
		sampler_expect_other_stacks(work->collector->sampler, work->input->sample.program);
	work->asked[work->asked_count] = walked->at;
	/* Fill it in place: copying a struct just built stalls the CPU on its small stores. */
	struct user_frame *native = &work->native[work->asked_count++];
	memset(native, 0, sizeof(*native));
	native->frame = cached->frame;
	native->callers = cached->callers;
	native->code = cached->code;
	return rule;
}

static struct user_frame frame_at(struct resolution *work, size_t depth)
{
	const struct walk_frame *walked = &work->walk.frames[depth];
	const struct cached_address *cached =
		find_user_address(work->collector, work->input, walked, false, &work->pending);
	if (cached)
		return user_frame_of(cached);
	return (struct user_frame){
		is_waiting(work) ? 0 : late_user_frame(work->collector, work->input, walked->at)};
}

/* A process from before the daemon, or from a time of lost records, is read from /proc. */
static void update_space(struct resolution *work)
{
	struct resolver_input *input = work->input;
	const struct process *process = input->process;
	int64_t lost_at = work->collector->processes.records_lost_at;

	if (input->space->known_at > lost_at)
		return;
	if (process->space->known_at > input->space->known_at) {
		space_release(input->space);
		input->space = space_share(process->space);
	}
	if (input->space->known_at <= lost_at &&
	    process->maps_read_at < MAX(input->sample.time, lost_at))
		work->pending = maps_lookup(input);
}

static void adopt_callchain(const struct raw_sample *sample, struct walk *ret)
{
	ret->cut = sample->cut;
	ret->ends_at_zero = false;
	ret->depth = MIN(sample->user.callchain_length, EMBER_MAX_FRAMES);
	for (size_t i = 0; i < ret->depth; i++)
		ret->frames[i] = (struct walk_frame){{sample->user.callchain[i]}};
}

static void push_user_frames(struct resolution *work)
{
	struct walk *walk = &work->walk;
	struct merged_stack merged;

	update_space(work);
	if (!is_waiting(work))
		work->pending = moves_lookup(work->input);
	if (!is_waiting(work))
		work->pending = program_lookup(work->input);
	if (!is_waiting(work))
		work->pending = interpreters_lookup(work->collector, work->input);
	if (!is_waiting(work))
		work->pending = label_sources_lookup(work->collector, work->input);
	if (is_waiting(work))
		return;
	if (work->input->sample.is_unwound)
		adopt_callchain(&work->input->sample, walk);
	else
		unwind(&work->input->sample.user, find_rule, work, walk);
	for (size_t depth = 0; depth < walk->depth && !is_waiting(work); depth++)
		if (depth >= work->asked_count || work->asked[depth].v != walk->frames[depth].at.v)
			work->native[depth] = frame_at(work, depth);
	if (!is_waiting(work))
		work->pending =
			interpreted_lookup(work->collector, work->input, walk, work->native);
	if (is_waiting(work))
		return;
	label_sources_announce(work->collector, work->input);
	interpreted_merge(work->collector, work->input, walk, work->native, &merged);
	work->marker = merged.cut;
	push_frames(work, merged.frames, merged.depth);
}

static void check_labels(struct resolution *work)
{
	struct resolver_input *input = work->input;
	const struct raw_sample *sample = &input->sample;
	const struct process *process = input->process;

	if (!sample->is_described && !input->names_asked &&
	    (!sample->comm[0] || !sample->thread[0]))
		work->pending = names_lookup(input);
	else if (process->cgroup_token != sample->cgroup_token &&
	         (sample->context != CONTEXT_EXIT || !process->cgroup))
		work->pending = cgroup_lookup(input);
}

/* Call it after unwinding, since that is what makes a runtime's reader attach. */
static void name_thread(struct resolution *work)
{
	if (!is_waiting(work) && work->input->process)
		work->input->sample.whole_thread =
			find_whole_thread_name(work->collector, work->input, &work->pending);
}

static void push_type(struct resolution *work)
{
	const struct cached_address *cached =
		find_generated_address(work->collector, work->input, NULL, &work->pending);

	if (cached)
		push_frame(work, cached->frame);
}

/* False if the sample is of no unit or container. */
static bool push_program(struct resolution *work)
{
	const struct process *process = work->input->process;

	if (!process || !process->cgroup ||
	    (!process->cgroup->unit[0] && !process->cgroup->container[0]))
		return false;
	update_space(work);
	uint32_t frame = is_waiting(work)
	                         ? 0
	                         : find_program_frame(work->collector, work->input, &work->pending);
	if (frame)
		push_frame(work, frame);
	return true;
}

static void name_ownerless(struct raw_sample *sample)
{
	const char *name = sample->context == CONTEXT_IDLE      ? "swapper"
	                   : sample->context == CONTEXT_OUTSIDE ? "[outside]"
	                                                        : "[exited]";

	strncpy(sample->comm, name, sizeof(sample->comm));
	strncpy(sample->thread, name, sizeof(sample->thread));
}

static bool is_over_budget(const struct collector *collector)
{
	return stack_table_memory(&collector->stacks) + streams_memory(&collector->streams) >
	       4 * collector_dictionary_budget(collector);
}

static bool only_moves(const struct resolution *work, struct stack stack)
{
	const struct profile *profile = work->collector->stacks.profile;
	const struct process *process = work->input->process;
	const char *const *part =
		process ? runtimes[process->interpreter.runtime]->moving_functions : NULL;

	for (; part && *part; part++)
		for (size_t i = 0; i < stack.depth; i++)
			if (strstr(profile_string(profile,
			                          profile_frame(profile, stack.frames[i])->name),
			           *part))
				return true;
	return false;
}

static void add_row(struct resolution *work)
{
	struct collector *collector = work->collector;
	struct raw_sample *sample = &work->input->sample;
	struct profile *profile = collector->stacks.profile;

	if (sample->context == CONTEXT_EXEC || sample->context == CONTEXT_EXIT)
		work->marker = sample->context == CONTEXT_EXEC ? GAP_IN_EXEC : GAP_IN_EXIT;
	if (work->marker)
		work->frames[--work->first] = profile_add_marker(profile, work->marker);
	if (!work->input->process)
		name_ownerless(sample);

	struct stack stack = {work->frames + work->first, EMBER_MAX_FRAMES - work->first};
	if (sample->is_in_runtime_heap && only_moves(work, stack))
		return;
	if (sample->wait.is_waker) {
		wakers_keep(&collector->wakers, &collector->stacks, sample, stack);
		return;
	}
	if (sample->wait.is_blocked)
		wait_state_refine(&collector->stacks, &collector->settings.states, stack, sample);
	if (sample->wait.is_blocked && sample->wait.signature)
		sampler_classify_wait(collector->sampler, sample->wait.signature, sample->state);
	if (sample->state)
		sample->streams = streams_wanting_state(&collector->streams, sample);
	if (!sample->streams)
		return;
	if (sample->is_in_runtime_heap)
		stack.depth = native_frames_before_allocator(profile, stack);
	struct own_labels own = own_labels_add(collector, sample, work->input->process);
	if (sample->resource.key)
		own.custom = stack_table_resource(&collector->stacks, &sample->resource);
	struct row row = {
		.stack = wakers_join(&collector->wakers, &collector->stacks, sample, stack),
		.labels = stack_table_labels(&collector->stacks, sample, work->input->process,
	                                     own.custom),
		.attributes = own.attributes,
	};
	streams_add(&collector->streams, sample, row);
	if (sample->streams & RECORDER_STREAMS || sample->running_since)
		recorder_add_rows(collector, sample, row);
}

static struct pending_lookup add_total(struct resolution *work)
{
	struct stack_table *stacks = &work->collector->stacks;
	struct raw_sample *sample = &work->input->sample;

	if (work->input->process)
		check_labels(work);
	name_thread(work);
	if (is_waiting(work))
		return work->pending;
	if (!sample->identity)
		snprintf(sample->comm, sizeof(sample->comm), "%s", gap_marker(GAP_OVER_BUDGET));
	streams_add_total(&work->collector->streams, sample,
	                  profile_add_string(stacks->profile, sample->leaf),
	                  stack_table_labels(stacks, sample, work->input->process, 0));
	return work->pending;
}

/* Nothing to do: the wait stays parked while the waker's own sample does the lookups. */
static void await_waker(struct collector *collector, struct resolver_input *input,
                        const struct pending_lookup *pending)
{
}

struct pending_lookup resolve(struct collector *collector, struct resolver_input *input,
                              enum patience patience)
{
	const struct raw_sample *sample = &input->sample;
	struct resolution work;

	/* Field by field: the arrays are too large to clear for every sample. */
	work.collector = collector;
	work.input = input;
	work.patience = patience;
	work.pending = (struct pending_lookup){0};
	work.asked_count = 0;
	work.first = EMBER_MAX_FRAMES;
	work.marker = GAP_NONE;
	input->last_code.size = 0;

	if (sample->exact.calls)
		return add_total(&work);
	if (!sample->is_described) {
		if (sample->kernel_depth && !collector->kernel.table && patience == MAY_WAIT)
			return kernel_symbols_lookup(collector);
		if (!describe(&work))
			return work.pending;
	}
	if (is_over_budget(collector)) {
		streams_add_over_budget(&collector->streams, sample);
		return work.pending;
	}
	if (sample->wait.wake && patience == MAY_WAIT && wakers_awaited(&collector->wakers, sample))
		return (struct pending_lookup){await_waker,
		                               wakers_awaited(&collector->wakers, sample)};
	if (sample->wait.neighbour)
		push_neighbour(&work);
	if (sample->resource.is_frame)
		push_marker(&work, sample->resource.name, sample->resource.length);
	if (sample->leaf[0])
		push_marker(&work, sample->leaf, strnlen(sample->leaf, LEAF_NAME_SIZE));
	/* Read interpreted functions first, since the process may free them at any time. */
	if (input->process && sample->snapshot_size)
		work.pending = tokens_learn_snapshot(collector, input);
	if (input->process && !is_waiting(&work))
		check_labels(&work);
	if (input->process && !is_waiting(&work) && sample->allocated_type)
		push_type(&work);
	if (!is_waiting(&work) && sample->names_program && !push_program(&work))
		return work.pending;
	if (!is_waiting(&work))
		push_kernel_frames(&work);
	if (!is_waiting(&work) && sample->context == CONTEXT_USER)
		push_user_frames(&work);
	name_thread(&work);
	if (!is_waiting(&work))
		add_row(&work);
	return work.pending;
}
