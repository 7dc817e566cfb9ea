/* Runs at each page fault that the kernel has served. */
#include "sample/bpf/event_weight.h"
#include "sample/bpf/selection.h"

static __always_inline int take_fault(void *context, bool is_major)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct control *control = only_entry(&control_map);
	struct task_facts facts = {};
	struct measure measure = {.type = PROFILE_FAULTS, .detail = {is_major}};

	if (!control)
		return 0;
	measure.streams = streams_watching(control, PROFILE_FAULTS, task, &facts);
	if (!measure.streams)
		return 0;
	measure.weight = weigh_event(control, PROFILE_FAULTS, 1, 1, 1, bpf_ktime_get_ns());
	measure.count = measure.weight;
	if (measure.weight)
		emit_sample(context, control, task, &facts, &measure);
	return 0;
}

DEFINE_SUCCESSOR(ember_minor);

SEC("perf_event")
int ember_minor(void *context)
{
	RUN_SUCCESSOR(ember_minor, context);
	return take_fault(context, false);
}

DEFINE_SUCCESSOR(ember_major);

SEC("perf_event")
int ember_major(void *context)
{
	RUN_SUCCESSOR(ember_major, context);
	return take_fault(context, true);
}
