/* Runs at each tick of a CPU's sampling timers. */
#include "sample/bpf/emit.h"
#include "sample/triggers/stalls/busy_threads.h"

#include <linux/bpf_perf_event.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

DEFINE_MAP(credit_map, PERCPU_ARRAY, 0, 1, __u32, struct credits);

/* Interrupts run on a stack of their own, so the CPU is idle only if SP is on the idle task's. */
static __always_inline bool is_idling(struct bpf_perf_event_data *tick, struct task_struct *task)
{
	__u64 pointer = ((__u64 *)&tick->regs)[SAVED_SP];

	return task->pid == 0 && pointer >= (__u64)task->stack && pointer <= bpf_task_pt_regs(task);
}

DEFINE_SUCCESSOR(ember_sample);

SEC("perf_event")
int ember_sample(struct bpf_perf_event_data *tick)
{
	RUN_SUCCESSOR(ember_sample, tick);
	struct task_struct *task = bpf_get_current_task_btf();
	struct control *control = only_entry(&control_map);
	struct credits *credits = only_entry(&credit_map);
	struct task_facts facts = {};
	__u64 period = tick->sample_period;
	__u32 streams = 1;

	if (control && control->watches_busy_threads && !is_capture_period(period))
		watch_busy_threads(control, task);
	if (!control || !credits || is_idling(tick, task))
		return 0;
	find_ids(control, task, &facts);
	if (is_capture_period(period)) {
		streams = control->cpu_captures & streams_selecting(control, facts.pid, facts.tid,
		                                                    bpf_get_smp_processor_id());
		if (!streams)
			return 0;
	}
	find_identity(task, &facts);
	facts.is_in_user_mode = ((__s64 *)&tick->regs)[SAVED_IP] > 0;
	if (is_capture_period(period)) {
		streams &= ~streams_rejecting(control, facts.identity);
		streams = streams_due(control, credits, streams, period);
		period = 0;
	}
	struct measure measure = {.weight = period, .count = period != 0, .streams = streams};
	/* For the recorder, which finds long runs by these. */
	measure.detail[0] = task->nvcsw;
	measure.detail[1] = task->se.sum_exec_runtime;
	if (streams)
		emit_sample(tick, control, task, &facts, &measure);
	return 0;
}
