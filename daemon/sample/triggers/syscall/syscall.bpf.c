/* Runs at both ends of every system call on the host, so the common path is kept short. */
#include <linux/types.h>

/* The system call's number, with bit 32 set if it is from the 32-bit table. */
typedef __u64 counted_event;

#include "sample/bpf/counters.h"
#include "sample/bpf/event_weight.h"
#include "sample/bpf/selection.h"
#include "sample/triggers/syscall/current_call.h"

#define LAST_ERRNO 4095
#define SHORTEST_PERIOD 256
/* In steps of 2^26 ns, about 67 ms: how soon the server's rejection of a thread takes effect. */
#define FILTER_CACHE_SHIFT 26

struct caller {
	__u64 entered_at; /* 0 between calls. */
	counted_event call;

	/* Cached until `stamp` changes: working these out costs more than most system calls. */
	__u64 stamp;
	__u32 streams;
	bool has_call_list; /* One of `streams` has a --syscall list. */
	bool has_min_block;
	struct task_facts facts;
};

DEFINE_TASK_STORAGE(callers, struct caller);

/* A command's process is selected before its exec, so that the exec itself is counted. */
static __always_inline bool may_be_selected(const struct control *control, struct task_struct *task)
{
	__u32 armed = control->of_type[PROFILE_SYSCALL];
	struct task_facts facts = {};

	return streams_of_task(control, armed, task, &facts) ||
	       (armed & control->tree_streams && armed & trees_rooted_at(control, facts.pid));
}

SEC("tp_btf/sys_enter")
int BPF_PROG(ember_call, void *registers, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct caller *caller = TASK_STORAGE_FIND(callers, task);

	if (!caller) {
		struct control *control = only_entry(&control_map);
		if (!control || !may_be_selected(control, task))
			return 0;
		caller = TASK_STORAGE_CREATE(callers, task);
		if (!caller)
			return 0;
	}
	caller->call = current_call(task, number);
	caller->entered_at = bpf_ktime_get_ns();
	return 0;
}

static __always_inline __u64 name_stamp(struct task_struct *task)
{
	const __u64 *name = (const __u64 *)task->comm;

	return name[0] * 3 + name[1];
}

static __always_inline __u32 streams_wanting_longer(const struct control *control, __u64 time)
{
	__u32 streams = 0;

	for (int stream = 1; stream < SHARED_STREAMS; stream++)
		streams |= is_below(time, control->parameters[stream].min_block) << stream;
	return streams;
}

static __always_inline void refresh(const struct control *control, struct task_struct *task,
                                    struct caller *caller, __u64 now)
{
	__u32 armed = control->of_type[PROFILE_SYSCALL];
	__u64 stamp = mix(control->generation << 32 | armed, now >> FILTER_CACHE_SHIFT);

	stamp = mix(mix(stamp, task->self_exec_id), name_stamp(task));
	stamp = mix(mix(stamp, task->cgroups->dfl_cgrp->self.serial_nr),
	            name_stamp(task->group_leader));
	if (stamp == caller->stamp)
		return;
	armed &= streams_lasting_beyond(control, now);
	/* Nothing is cached while a stream is about to end. */
	__u32 lasting = streams_lasting_beyond(control, now + (1 << FILTER_CACHE_SHIFT));
	caller->stamp = armed & ~lasting ? 0 : stamp;
	__builtin_memset(&caller->facts, 0, sizeof(caller->facts));
	armed = streams_of_task(control, armed, task, &caller->facts);
	caller->streams = armed ? streams_wanting(control, armed, task, &caller->facts) : 0;
	__u64 listing = 0;
	for (int stream = 1; stream < SHARED_STREAMS; stream++)
		listing |= SYSCALL_PARAMETERS(control->parameters[stream])->calls.is_given
		           << stream;
	caller->has_call_list = listing & caller->streams;
	caller->has_min_block = caller->streams & streams_wanting_longer(control, 0);
}

DEFINE_SUCCESSOR(ember_return);

SEC("tp_btf/sys_exit")
int BPF_PROG(ember_return, void *registers, long result)
{
	RUN_SUCCESSOR(ember_return, ctx);
	struct task_struct *task = bpf_get_current_task_btf();
	struct caller *caller = TASK_STORAGE_FIND(callers, task);
	struct control *control = only_entry(&control_map);

	if (!caller || !control || !caller->entered_at)
		return 0;
	__u64 now = bpf_ktime_get_ns();
	__u64 time = now - caller->entered_at ?: 1;
	caller->entered_at = 0;
	refresh(control, task, caller, now);
	__u32 streams = caller->streams & streams_on_this_cpu(control);
	if (caller->has_call_list)
		streams &= streams_passing_call(control, caller->call);
	if (caller->has_min_block)
		streams &= ~streams_wanting_longer(control, time);
	if (!streams)
		return 0;

	bool failed = (__u64)result >= (__u64)-LAST_ERRNO;
	counters_add(control, &(struct counter_key){.event = caller->call}, streams, &caller->facts,
	             &(struct exact_counts){1, failed, time, time}, true);
	__u64 weight = weigh_event(control, PROFILE_SYSCALL, time, SHORTEST_PERIOD, 1, now);
	if (weight)
		emit_sample(ctx, control, task, &caller->facts,
		            &(struct measure){
				    weight, 1, {caller->call, time}, streams, PROFILE_SYSCALL});
	return 0;
}
