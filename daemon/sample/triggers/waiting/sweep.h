/* A sweep is one pass of a task iterator. It samples waiting threads without waking them. */
#pragma once

#include "sample/triggers/waiting/draft.h"
#include "sample/triggers/waiting/wait_sampler.h"

DEFINE_MAP(order_map, ARRAY, 0, 1, __u32, struct sweep_order);

/* The thread's own hook may count the same time. The first to move `waits_counted` wins. */
static __always_inline void send_wait(const struct control *control, struct stream_times *state,
                                      __u64 stream, const struct wait *wait)
{
	const __u64 *edges = wait->edges;
	__u64 from = __sync_lock_test_and_set(&state->waits_counted, edges[PART_RUNNING]);

	for (int part = 0; part < PART_RUNNING; part++) {
		__u64 length =
			counted_length(control, stream, part, edges[part], edges[part + 1], from);
		/*
		 * Also charge this stack with the time that backoff left unsampled: it is as good
		 * as any.
		 */
		if (is_counted(control, stream, part, edges[part + 1] - edges[part]))
			length += take_unsampled(&state->samplers[part], control->periods[stream]);
		ember_send_draft(part, length, false);
	}
}

static __always_inline void sweep_thread(struct control *control, struct task_struct *task,
                                         struct thread_times *times, __u64 stream,
                                         struct draft *draft)
{
	struct stream_times *state = stream_times_of(control, times, stream);
	__u64 arrivals = task->sched_info.pcount;
	__u64 period = control->periods[stream];
	bool is_waiting = !is_on_cpu(task);

	if (is_waiting) {
		measure_wait(times, task, bpf_ktime_get_ns(), time_queued(task), &draft->wait);
		extend_last_part(task, &draft->wait);
		draft_stacks(task, draft);
		/* If it has run meanwhile, the copy is torn, and its own hook has seen the wait. */
		is_waiting = !is_on_cpu(task) && BPF_CORE_READ(task, sched_info.pcount) == arrivals;
	}
	if (is_snapshot(control, stream)) {
		if (is_waiting && claim_snapshot(state))
			ember_send_draft(task->__state ? PART_BLOCKED : PART_RUNNABLE, period,
			                 false);
		return;
	}
	if (is_waiting)
		send_wait(control, state, stream, &draft->wait);
	if (control->of_type[PROFILE_WALL] >> stream & 1 &&
	    times->counters.arrivals == (__u32)task->sched_info.pcount)
		count_run(control, times, state, stream,
		          is_waiting ? draft->wait.edges[PART_BLOCKED]
		                     : switched_out_at(times, task, bpf_ktime_get_ns()));
	for (int part = 0; part < PART_COUNT; part++)
		ember_send_draft(part, take_unsampled(&state->samplers[part], period), true);
}

SEC("iter.s/task")
int ember_sweep(struct bpf_iter__task *visit)
{
	struct task_struct *task = visit->task;
	struct control *control = only_entry(&control_map);
	struct draft *draft = only_entry(&draft_map);
	void *ring = control ? own_ring(control) : NULL;
	const struct sweep_order *order = only_entry(&order_map);

	if (!task || !control || !draft || !ring || !order || task->exit_state)
		return 0;
	__u64 stream = stream_index(order->stream);
	bool is_new = !TASK_STORAGE_FIND(task_times, task);
	struct thread_times *times = times_of(control, task);
	/* Had it run since the stream began, its own hook would be tracking it already. */
	if (is_new && times && times->was_blocked && order->only_selects)
		times->resumed_at = control->starts[stream];
	if (!times || !(times->streams >> stream & 1) || order->only_selects)
		return 0;
	if (is_half_full(ring))
		return VISIT_AGAIN;

	__u32 cpu = task->thread_info.cpu;
	draft->facts = (struct task_facts){};
	find_ids(control, task, &draft->facts);
	__u32 streams = 1U << stream & filter_passes(&control->cpus, cpu);
	if (!streams_wanting(control, streams, task, &draft->facts))
		return 0;
	begin_record(&draft->record, &draft->facts, RECORD_KERNEL_THREAD);
	draft->record.cpu = cpu;
	draft->record.measure =
		(struct measure){.streams = streams, .type = PROFILE_WALL, .is_pending = true};
	if (WAIT_PARAMETERS(control->parameters[stream])->holders)
		describe_lock(task, (struct wait_detail *)draft->record.measure.detail);
	sweep_thread(control, task, times, stream, draft);
	return 0;
}
