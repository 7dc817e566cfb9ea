/* Off-CPU, wall-clock and lock profiles: the hooks that run in the threads themselves. */
#include "sample/triggers/waiting/blame.h"
#include "sample/triggers/waiting/sweep.h"

#include <linux/bpf_perf_event.h>

/*
 * Scratch space is kept off the stack, which emit_sample() needs. Hooks can nest, so each has its
 * own.
 */
enum hook {
	HOOK_SCHEDULER,
	HOOK_TICK,
	HOOK_WAKER,
	HOOK_COUNT
};

struct scratch {
	struct task_facts facts;
	struct measure measure;
	struct wait wait;
	struct lock_wait holder;
	__u32 waker_streams;
};

DEFINE_MAP(scratch_map, PERCPU_ARRAY, 0, HOOK_COUNT, __u32, struct scratch);

/*
 * The context of a bpf_loop() over streams. Keep it small: on arm64, the calls below it take all
 * the stack that Linux 6.1 allows.
 */
struct round {
	void *context;
	struct control *control;
	struct thread_times *times;
	struct scratch *scratch;
	__u32 streams; /* Still to be visited. */
	__u32 due; /* Those that want a sample. */
};

static __always_inline bool begin_round(struct round *round, void *context, __u32 hook)
{
	round->context = context;
	round->scratch = bpf_map_lookup_elem(&scratch_map, &hook);
	round->streams = round->times->streams & waiting_streams(round->control);
	round->due = 0;
	return round->scratch && round->streams;
}

static __always_inline __u64 next_stream(struct round *round)
{
	__u64 stream = lowest_stream(round->streams);

	round->streams &= round->streams - 1;
	return stream;
}

static __always_inline struct wait_detail *begin_measure(struct scratch *scratch, __u32 streams,
                                                         __u64 weight)
{
	scratch->measure = (struct measure){weight, .streams = streams, .type = PROFILE_WALL,
	                                    .is_pending = true};
	return (struct wait_detail *)scratch->measure.detail;
}

static __always_inline __u32 streams_still_wanting(const struct control *control,
                                                   const struct task_facts *facts, __u32 cpu)
{
	return filter_passes(&control->cpus, cpu) & ~streams_rejecting(control, facts->identity);
}

/* Sends one sample, if one is due for the stream and part that `index` names. */
static __always_inline long send_due(__u32 index, struct round *round, bool is_unsampled)
{
	__u64 stream = stream_index(index / PART_COUNT);
	struct wait_sampler *sampler =
		&round->times->by_stream[stream].samplers[index % PART_COUNT];
	struct scratch *scratch = round->scratch;
	__u64 weight = sampler->due;

	if (!(round->due >> stream & 1) || !weight)
		return 0;
	sampler->due = 0;
	if (!(round->streams >> stream & 1))
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct wait_detail *detail = begin_measure(scratch, 1U << stream, weight);
	detail->part = index % PART_COUNT;
	detail->is_unsampled = is_unsampled;
	scratch->measure.count = is_unsampled ? 0 : part_length(&scratch->wait, index % PART_COUNT);
	detail->is_first = detail->part != PART_RUNNING && task->sched_info.pcount == 1;
	if (!is_unsampled && detail->part == PART_BLOCKED) {
		describe_block(task, NULL, detail);
		if (WAIT_PARAMETERS(round->control->parameters[stream])->holders)
			describe_lock(task, detail);
		if (needs_wakers(WAIT_PARAMETERS(round->control->parameters[stream])) &&
		    round->times->woken_at)
			detail->wake = round->times->wake;
	}
	struct cpu_state *cpu = only_entry(&cpu_states);
	if (cpu && detail->part != PART_RUNNING)
		update_backoff(round->control, cpu, stream, scratch->wait.edges[PART_RUNNING]);
	emit_sample(round->context, round->control, task, &scratch->facts, &scratch->measure);
	return 0;
}

static long send_sample(__u32 index, struct round *round)
{
	return send_due(index, round, false);
}

static long send_unsampled(__u32 index, struct round *round)
{
	return send_due(index, round, true);
}

static __always_inline void send_all(struct round *round, void *send)
{
	if (!round->due)
		return;
	identify(round->control, bpf_get_current_task_btf(), &round->scratch->facts);
	round->streams = streams_still_wanting(round->control, &round->scratch->facts,
	                                       bpf_get_smp_processor_id());
	bpf_loop(SHARED_STREAMS * PART_COUNT, send, round, 0);
}

static long charge_wait(__u32 index, struct round *round)
{
	const struct control *control = round->control;
	const __u64 *edges = round->scratch->wait.edges;
	__u64 stream = next_stream(round);
	struct stream_times *state = stream_times_of(control, round->times, stream);
	const struct cpu_state *cpu = only_entry(&cpu_states);

	if (!cpu)
		return 1;
	if (is_snapshot(control, stream)) {
		if (edges[PART_RUNNING] > edges[PART_BLOCKED] && claim_snapshot(state)) {
			int part = edges[PART_THROTTLED] > edges[PART_BLOCKED] ? PART_BLOCKED
			                                                       : PART_RUNNABLE;
			state->samplers[part].due = control->periods[stream];
			round->due |= 1U << stream;
		}
		return !round->streams;
	}
	if (control->of_type[PROFILE_WALL] >> stream & 1)
		count_run(control, round->times, state, stream, edges[PART_BLOCKED]);
	__u64 from = __sync_lock_test_and_set(&state->waits_counted, edges[PART_RUNNING]);
	for (int part = 0; part < PART_RUNNING; part++) {
		struct wait_sampler *sampler = &state->samplers[part];
		__u64 length =
			counted_length(control, stream, part, edges[part], edges[part + 1], from);
		if (!is_sample_due(sampler, length)) {
			sampler->unsampled += length;
			continue;
		}
		make_due(sampler, length,
		         next_threshold(control, cpu, stream, round->times->usual[part]));
		round->due |= 1U << stream;
	}
	return !round->streams;
}

static __always_inline void learn_usual(struct thread_times *times, const struct wait *wait)
{
	for (int part = 0; part < PART_RUNNING; part++) {
		__u64 length = wait->edges[part + 1] - wait->edges[part];
		__u64 usual = times->usual[part] ?: length;
		if (length)
			times->usual[part] = (7 * usual + length) / 8;
	}
}

/* A new thread is tracked from its first run, when it has already waited for a CPU. */
static __always_inline void backdate_to_first_wait(struct thread_times *times)
{
	times->resumed_at -= times->counters.run_delay;
	times->counters.run_delay = 0;
}

static __always_inline int resume(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct round round = {.control = only_entry(&control_map)};
	struct cpu_state *cpu = only_entry(&cpu_states);

	if (!round.control || !cpu)
		return 0;
	__u32 previous = cpu->tid;
	/* A stream that has begun since the last switch may have selected the previous task. */
	bool was_selected = cpu->is_selected || cpu->generation != round.control->generation;
	round.times = times_of(round.control, task);
	bool is_selected = round.times && begin_round(&round, context, HOOK_SCHEDULER);
	cpu->tid = task->pid;
	cpu->is_selected = is_selected;
	cpu->generation = round.control->generation;
	if (!is_selected && !was_selected)
		return 0;

	__u64 now = bpf_ktime_get_ns();
	if (was_selected)
		switch_outs[previous % SWITCH_OUT_SLOTS] = (struct switch_out){now, previous};
	if (!is_selected)
		return 0;
	if (round.times->counters.arrivals == 1 && task->sched_info.pcount == 1)
		backdate_to_first_wait(round.times);
	measure_wait(round.times, task, now, 0, &round.scratch->wait);
	bpf_loop(SHARED_STREAMS, charge_wait, &round, 0);
	send_all(&round, send_sample);
	learn_usual(round.times, &round.scratch->wait);
	note_counters(round.times, task, now);
	return 0;
}

DEFINE_SUCCESSOR(ember_resume);
DEFINE_SUCCESSOR(ember_resume_probe);

/* Of these two, the loader picks the one that the kernel has. */
SEC("tp_btf/sched_exit_tp")
int BPF_PROG(ember_resume, bool has_switched)
{
	RUN_SUCCESSOR(ember_resume, ctx);
	return has_switched ? resume(ctx) : 0;
}

SEC("kprobe")
int ember_resume_probe(void *registers)
{
	RUN_SUCCESSOR(ember_resume_probe, registers);
	return resume(registers);
}

static long charge_tick(__u32 index, struct round *round)
{
	__u64 stream = next_stream(round);
	__u64 period = round->control->periods[stream];
	__u64 now = round->scratch->wait.edges[PART_RUNNING];
	struct stream_times *state = stream_times_of(round->control, round->times, stream);
	struct wait_sampler *sampler = &state->samplers[PART_RUNNING];

	if (is_snapshot(round->control, stream)) {
		sampler->due = claim_snapshot(state) ? period : 0;
	} else if (now < round->control->ends[stream]) {
		count_run(round->control, round->times, state, stream, now);
		sampler->due = weigh_tick(sampler, period);
	}
	round->due |= 1U << stream;
	return !round->streams;
}

DEFINE_SUCCESSOR(ember_tick);

SEC("perf_event")
int ember_tick(struct bpf_perf_event_data *tick)
{
	RUN_SUCCESSOR(ember_tick, tick);
	struct task_struct *task = bpf_get_current_task_btf();
	struct round round = {.control = only_entry(&control_map)};
	struct cpu_state *cpu = only_entry(&cpu_states);

	if (!round.control || !cpu)
		return 0;
	round.times = times_of(round.control, task);
	if (!round.times || round.times->counters.arrivals != (__u32)task->sched_info.pcount ||
	    !begin_round(&round, tick, HOOK_TICK))
		return 0;
	round.streams = streams_due(round.control, &cpu->ticks,
	                            round.streams & round.control->of_type[PROFILE_WALL],
	                            tick->sample_period);
	if (!round.streams)
		return 0;
	round.scratch->wait.edges[PART_RUNNING] = bpf_ktime_get_ns();
	bpf_loop(SHARED_STREAMS, charge_tick, &round, 0);
	send_all(&round, send_sample);
	return 0;
}

/*
 * A command's first process becomes selected at its exec, while it is on a CPU. This must run after
 * ember_tree_exec, which it does since programs are attached in the order of the object.
 */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(ember_join, struct task_struct *task)
{
	struct control *control = only_entry(&control_map);
	struct cpu_state *cpu = only_entry(&cpu_states);

	if (control && cpu && update_selection(control, task, TASK_STORAGE_FIND(task_times, task)))
		cpu->is_selected = true;
	return 0;
}

static long charge_exit(__u32 index, struct round *round)
{
	const struct control *control = round->control;
	__u64 stream = next_stream(round);
	struct stream_times *state = stream_times_of(control, round->times, stream);

	if (control->of_type[PROFILE_WALL] >> stream & 1 && !is_snapshot(control, stream))
		count_run(control, round->times, state, stream,
		          round->scratch->wait.edges[PART_RUNNING]);
	for (int part = 0; part < PART_COUNT; part++) {
		state->samplers[part].due =
			take_unsampled(&state->samplers[part], control->periods[stream]);
		round->due |= (__u32)is_below(0, state->samplers[part].due) << stream;
	}
	return !round->streams;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(ember_leave, struct task_struct *task)
{
	struct round round = {.control = only_entry(&control_map)};

	round.times = TASK_STORAGE_FIND(task_times, task);
	if (!round.control || !round.times || !begin_round(&round, ctx, HOOK_SCHEDULER))
		return 0;
	round.scratch->wait.edges[PART_RUNNING] = bpf_ktime_get_ns();
	bpf_loop(SHARED_STREAMS, charge_exit, &round, 0);
	send_all(&round, send_unsampled);
	return 0;
}

/* Predicts what charge_wait() will decide when the woken thread runs. */
static long predict_sample(__u32 index, struct round *round)
{
	const __u64 *edges = round->scratch->wait.edges;
	__u64 stream = next_stream(round);
	struct stream_times *state = stream_times_of(round->control, round->times, stream);
	__u64 length = counted_length(round->control, stream, PART_BLOCKED, edges[PART_BLOCKED],
	                              edges[PART_THROTTLED], state->waits_counted);

	if (!needs_wakers(WAIT_PARAMETERS(round->control->parameters[stream])))
		return !round->streams;
	round->scratch->waker_streams |= 1U << stream;
	if (is_sample_due(&state->samplers[PART_BLOCKED], length))
		round->due |= 1U << stream;
	return !round->streams;
}

DEFINE_SUCCESSOR(ember_waking);

SEC("tp_btf/sched_waking")
int BPF_PROG(ember_waking, struct task_struct *woken)
{
	RUN_SUCCESSOR(ember_waking, ctx);
	struct task_struct *task = bpf_get_current_task_btf();
	struct round round = {.control = only_entry(&control_map)};

	round.times = TASK_STORAGE_FIND(task_times, woken);
	if (!round.control || !round.times || is_on_cpu(woken) ||
	    !begin_round(&round, ctx, HOOK_WAKER))
		return 0;
	struct scratch *scratch = round.scratch;
	__u64 now = bpf_ktime_get_ns();
	scratch->wait.edges[PART_BLOCKED] = switched_out_at(round.times, woken, now);
	scratch->wait.edges[PART_THROTTLED] = now;
	scratch->waker_streams = 0;
	bpf_loop(SHARED_STREAMS, predict_sample, &round, 0);
	if (!scratch->waker_streams)
		return 0;
	struct thread_times *waker = TASK_STORAGE_FIND(task_times, task);
	scratch->holder = waker ? waker->last_lock : (struct lock_wait){};
	round.times->wake = mix(now, woken->pid);
	round.times->woken_at = round.due ? now : 0;
	if (!settle_blame(round.times, woken, &scratch->holder, &scratch->wait, round.due != 0))
		return 0;
	identify(round.control, woken, &scratch->facts);
	round.due =
		scratch->waker_streams & ~streams_rejecting(round.control, scratch->facts.identity);
	if (!round.due)
		return 0;

	struct wait_detail *detail = begin_measure(scratch, round.due, 0);
	detail->is_waker = true;
	detail->wake = round.times->wake;
	identify(round.control, task, &scratch->facts);
	emit_sample(ctx, round.control, task, &scratch->facts, &scratch->measure);
	return 0;
}
