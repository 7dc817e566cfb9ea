/* Which streams want a task's events, for triggers that run in that task. */
#pragma once

#include "sample/bpf/trigger.h"

static __always_inline __u32 streams_on_this_cpu(const struct control *control)
{
	return filter_passes(&control->cpus, bpf_get_smp_processor_id());
}

/*
 * The streams that end after `time`. A stream stays armed for a while after its end. Late samples
 * can be dropped by their times, but exact counts have none, so they need this test.
 */
static __always_inline __u32 streams_lasting_beyond(const struct control *control, __u64 time)
{
	__u32 streams = 0;

	for (int stream = 1; stream < SHARED_STREAMS; stream++)
		streams |= is_below(time, control->ends[stream]) << stream;
	return streams;
}

/* The streams of `type` that select this task on this CPU now. Fills in `facts` unless none do. */
static __always_inline __u32 streams_watching(const struct control *control, enum profile_type type,
                                              struct task_struct *task, struct task_facts *facts)
{
	__u32 streams = control->of_type[type] & streams_on_this_cpu(control);

	streams &= streams_lasting_beyond(control, bpf_ktime_get_ns());
	streams = streams_of_task(control, streams, task, facts);
	return streams ? streams_wanting(control, streams, task, facts) : 0;
}

/* The streams whose process tree starts at this pid, at its next exec or its last. */
static __always_inline __u32 trees_rooted_at(const struct control *control, __u32 pid)
{
	__u32 trees = 0;

	for (int stream = 1; stream < SHARED_STREAMS; stream++)
		trees |= is_below(control->tree_roots[stream] ^ pid, 1) << stream;
	return trees & control->tree_streams;
}
