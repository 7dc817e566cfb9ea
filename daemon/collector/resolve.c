#include "collector/resolve.h"

#include "base/clock.h"
#include "collector/interpreted.h"
#include "collector/moved.h"
#include "collector/sites.h"
#include "collector/wait_state.h"
#include "unwind/unwind.h"

#define MAX_KERNEL_FRAMES 127
/* Without BPF nothing tells of a move to another cgroup, so it is read again about every 2 s. */
#define CGROUP_REREAD_SHIFT 31

struct resolution {
	struct collector *collector;
	struct subject *subject;
	enum patience patience;
	struct need need;

	/* The sites that the unwinder asked about, which are nearly always the frames it returns.
	 */
	struct proc_addr asked[EMBER_MAX_FRAMES];
	struct user_frame native[EMBER_MAX_FRAMES];
	size_t asked_count;
	bool doubts_caller;

	/* Filled from the end, leaf first, so that it reads from the root. */
	uint32_t frames[EMBER_MAX_FRAMES];
	size_t first;
	enum gap_reason marker;
};

static bool is_waiting(struct resolution *work)
{
	if (work->patience == MUST_FINISH)
		work->need.fulfil = NULL;
	return work->need.fulfil != NULL;
}

static void push_frame(struct resolution *work, uint32_t frame)
{
	/* The first place is kept for the marker. */
	if (work->first > 1)
		work->frames[--work->first] = frame;
	else
		work->marker = GAP_TOO_MANY_FRAMES;
}

static bool passes(const struct resolution *work, enum landmark landmark)
{
	const struct raw_sample *sample = &work->subject->sample;
	const struct kallsyms *table = work->collector->kernel.table;

	return table && kallsyms_passes(table, landmark, sample->kernel, sample->kernel_depth);
}

/* Works out from the kernel's stack what BPF would have seen. False for plain idling. */
static bool describe(struct resolution *work)
{
	struct raw_sample *sample = &work->subject->sample;

	if (sample->context == CONTEXT_IDLE)
		return passes(work, LANDMARK_SOFTIRQ);
	if (sample->context == CONTEXT_OUTSIDE)
		return true;
	if (passes(work, LANDMARK_EXEC))
		sample->context = CONTEXT_EXEC;
	else if (sample->user.stack_size == 0 && passes(work, LANDMARK_EXIT))
		sample->context = CONTEXT_EXIT;
	if (work->subject->process)
		sample->cgroup_token = (uint64_t)work->subject->process->serial << 32 |
		                       (uint32_t)(sample->time >> CGROUP_REREAD_SHIFT);
	return true;
}

static void push_leaf(struct resolution *work)
{
	struct profile *profile = work->collector->tally.profile;
	const char *name = work->subject->sample.leaf;
	struct frame leaf = {
		.name = profile_add_text(profile, name, strnlen(name, LEAF_NAME_SIZE)),
		.kind = FRAME_MARKER,
	};

	push_frame(work, profile_add_frame(profile, &leaf));
}

static bool is_tracing(const struct profile *profile, uint32_t frame)
{
	static const char *const prefixes[] = {"bpf_", "__bpf_", "__traceiter_", "perf_trace_",
	                                       "trace_"};
	const char *name = profile_string(profile, profile_frame(profile, frame)->name);

	for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

/* A call can be a function's last instruction, so a return address may lie past it. */
static uint64_t kernel_address(const struct raw_sample *sample, size_t depth)
{
	return sample->kernel[depth] - (depth > 0);
}

static void push_kernel_frames(struct resolution *work)
{
	const struct raw_sample *sample = &work->subject->sample;
	const struct profile *profile = work->collector->tally.profile;
	size_t depth = MIN(sample->kernel_depth, MAX_KERNEL_FRAMES);
	uint32_t previous = 0;

	for (size_t i = 0; i < depth; i++)
		prefetch_kernel_frame(work->collector, kernel_address(sample, i));
	for (size_t i = 0; i < depth; i++) {
		uint32_t frame = find_kernel_frame(work->collector, sample->time,
		                                   kernel_address(sample, i), &work->need);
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

static bool find_rule(void *context, struct proc_addr at, struct unwind_rule *ret)
{
	struct resolution *work = context;
	const struct site *site = find_user_site(work->collector, work->subject, at,
	                                         work->doubts_caller, &work->need);

	if (!site)
		return false;
	if (work->asked_count == 0 && leaf_has_no_frame(work->subject, site))
		*ret = unwind_rule_fixed_frame(0);
	else
		*ret = *site_table_rule(&work->collector->tally.sites, site->rule);
	if (ret->flags & RULE_OTHER_STACK && work->subject->sample.program)
		sampler_expect_other_stacks(work->collector->sampler,
		                            work->subject->sample.program);
	work->doubts_caller = unwind_doubts_caller(ret);
	if (work->asked_count < ARRAY_LENGTH(work->asked)) {
		work->asked[work->asked_count] = at;
		work->native[work->asked_count++] = (struct user_frame){site->frame, site->role};
	}
	return true;
}

static struct user_frame frame_at(struct resolution *work, size_t depth, struct proc_addr at)
{
	if (depth < work->asked_count && work->asked[depth].v == at.v)
		return work->native[depth];

	const struct site *site =
		find_user_site(work->collector, work->subject, at, false, &work->need);
	if (site)
		return (struct user_frame){site->frame, site->role};
	return (struct user_frame){
		is_waiting(work) ? 0 : late_user_frame(work->collector, work->subject, at)};
}

/* A process from before the daemon, or from a time of lost records, is read from /proc. */
static void update_space(struct resolution *work)
{
	struct subject *subject = work->subject;
	const struct process *process = subject->process;
	int64_t lost_at = work->collector->processes.records_lost_at;

	if (subject->space->known_at > lost_at)
		return;
	if (process->space->known_at > subject->space->known_at) {
		space_release(subject->space);
		subject->space = space_share(process->space);
	}
	if (subject->space->known_at <= lost_at &&
	    process->maps_read_at < MAX(subject->sample.time, lost_at))
		work->need = need_maps(subject);
}

static void push_user_frames(struct resolution *work)
{
	struct walk walk;
	struct woven_stack woven;

	update_space(work);
	if (!is_waiting(work))
		work->need = need_moves(work->subject);
	if (!is_waiting(work))
		work->need = need_program(work->subject);
	if (is_waiting(work))
		return;
	unwind(&work->subject->sample.user, find_rule, work, &walk);
	for (size_t depth = 0; depth < walk.depth && !is_waiting(work); depth++)
		work->native[depth] = frame_at(work, depth, walk.frames[depth].at);
	if (!is_waiting(work))
		work->need = interpreted_need_frames(work->collector, work->subject);
	if (is_waiting(work))
		return;
	interpreted_weave(work->collector, work->subject, &walk, work->native, &woven);
	work->marker = woven.cut;
	for (size_t depth = 0; depth < woven.depth; depth++)
		push_frame(work, woven.frames[depth]);
}

static void check_labels(struct resolution *work)
{
	struct subject *subject = work->subject;
	const struct raw_sample *sample = &subject->sample;
	const struct process *process = subject->process;

	if (!sample->is_described && !subject->names_asked &&
	    (!sample->comm[0] || !sample->thread[0]))
		work->need = need_names(subject);
	else if (process->cgroup_token != sample->cgroup_token &&
	         (sample->context != CONTEXT_EXIT || !process->cgroup))
		work->need = need_cgroup(subject);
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
	return tally_memory(&collector->tally) + streams_memory(&collector->streams) >
	       4 * collector_dictionary_budget(collector);
}

static void add_row(struct resolution *work)
{
	struct collector *collector = work->collector;
	struct raw_sample *sample = &work->subject->sample;
	struct profile *profile = collector->tally.profile;

	if (sample->context == CONTEXT_EXEC || sample->context == CONTEXT_EXIT)
		work->marker = sample->context == CONTEXT_EXEC ? GAP_IN_EXEC : GAP_IN_EXIT;
	if (work->marker)
		work->frames[--work->first] = profile_add_marker(profile, work->marker);
	if (!work->subject->process)
		name_ownerless(sample);

	struct stack stack = {work->frames + work->first, EMBER_MAX_FRAMES - work->first};
	if (sample->wait.is_waker) {
		wakers_keep(&collector->wakers, &collector->tally, sample, stack);
		return;
	}
	if (sample->wait.is_blocked)
		wait_state_refine(profile, stack, sample);
	if (sample->state)
		sample->streams = streams_wanting_state(&collector->streams, sample);
	if (!sample->streams)
		return;
	streams_add(&collector->streams, sample,
	            wakers_join(&collector->wakers, &collector->tally, sample, stack),
	            tally_labels(&collector->tally, sample, work->subject->process));
}

static struct need add_total(struct resolution *work)
{
	struct tally *tally = &work->collector->tally;
	struct raw_sample *sample = &work->subject->sample;

	if (work->subject->process)
		check_labels(work);
	if (is_waiting(work))
		return work->need;
	if (!sample->identity)
		snprintf(sample->comm, sizeof(sample->comm), "%s", gap_marker(GAP_OVER_BUDGET));
	streams_add_total(&work->collector->streams, sample,
	                  profile_add_string(tally->profile, sample->leaf),
	                  tally_labels(tally, sample, work->subject->process));
	return work->need;
}

/* Its own sample fetches all that the waker needs. */
static void await_waker(struct collector *collector, struct subject *subject,
                        const struct need *need)
{
}

struct need resolve(struct collector *collector, struct subject *subject, enum patience patience)
{
	const struct raw_sample *sample = &subject->sample;
	struct resolution work;

	/* Field by field: the arrays are too large to clear for every sample. */
	work.collector = collector;
	work.subject = subject;
	work.patience = patience;
	work.need = (struct need){0};
	work.asked_count = 0;
	work.doubts_caller = false;
	work.first = EMBER_MAX_FRAMES;
	work.marker = GAP_NONE;

	if (sample->exact.calls)
		return add_total(&work);
	if (!sample->is_described) {
		if (sample->kernel_depth && !collector->kernel.table && patience == MAY_WAIT)
			return need_kernel_symbols(collector);
		if (!describe(&work))
			return work.need;
	}
	if (is_over_budget(collector)) {
		streams_add_over_budget(&collector->streams, sample);
		return work.need;
	}
	if (sample->wait.wake && patience == MAY_WAIT && wakers_awaited(&collector->wakers, sample))
		return (struct need){await_waker, wakers_awaited(&collector->wakers, sample)};
	if (sample->leaf[0])
		push_leaf(&work);
	/* First, since a process frees its code objects at any time. */
	if (subject->process && sample->python_size)
		work.need = interpreted_learn(collector, subject);
	if (subject->process && !is_waiting(&work))
		check_labels(&work);
	if (!is_waiting(&work))
		push_kernel_frames(&work);
	if (!is_waiting(&work) && sample->context == CONTEXT_USER)
		push_user_frames(&work);
	if (!is_waiting(&work))
		add_row(&work);
	return work.need;
}
