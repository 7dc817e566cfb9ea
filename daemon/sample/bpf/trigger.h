/* What every trigger's BPF object includes: emit_sample(), and exact selection of tasks. */
#pragma once

#include "sample/bpf/emit.h"
#include "sample/bpf/task_storage.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* From id_key() to the streams that name that id. */
DEFINE_MAP(selected_ids, HASH, BPF_F_NO_PREALLOC, 2 * EMBER_MAX_CAPTURES * EMBER_MAX_SELECTED_IDS,
           __u64, __u32);

struct membership {
	__u64 generation;
	__u32 trees;
};

DEFINE_TASK_STORAGE(memberships, struct membership);

/* The streams armed since `generation`. A task's bits for them are left from earlier captures. */
static __always_inline __u32 streams_newer_than(const struct control *control, __u64 generation)
{
	__u32 streams = 0;

	for (int stream = 1; stream < SHARED_STREAMS; stream++)
		streams |= is_below(generation, control->generations[stream]) << stream;
	return streams;
}

static __always_inline __u32 trees_of(const struct control *control, struct task_struct *task)
{
	struct membership *member = TASK_STORAGE_FIND(memberships, task);
	__u64 generation = control->generation;

	if (!member)
		return 0;
	if (member->generation != generation) {
		member->trees &= ~streams_newer_than(control, member->generation);
		member->generation = generation;
	}
	return member->trees;
}

static __always_inline void join_trees(const struct control *control, struct task_struct *task,
                                       __u32 trees)
{
	struct membership *member = TASK_STORAGE_CREATE(memberships, task);

	if (member)
		*member = (struct membership){control->generation, trees};
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(ember_tree_fork, struct task_struct *parent, struct task_struct *child)
{
	struct control *control = only_entry(&control_map);
	__u32 trees = control && control->tree_streams ? trees_of(control, parent) : 0;

	if (!trees)
		return 0;
	join_trees(control, child, trees);
	if (child->pid == child->tgid)
		control->forked_trees |= trees;
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(ember_tree_exec, struct task_struct *task)
{
	struct control *control = only_entry(&control_map);
	struct task_facts facts = {};
	__u32 trees = 0;

	if (!control || !control->tree_streams)
		return 0;
	find_ids(control, task, &facts);
	for (int stream = 1; stream < SHARED_STREAMS; stream++)
		trees |= is_below(control->tree_roots[stream] ^ facts.pid, 1) << stream;
	trees &= control->tree_streams;
	if (trees && facts.pid)
		join_trees(control, task, trees | trees_of(control, task));
	return 0;
}

static __always_inline __u32 keep_naming(__u32 streams, const struct id_filter *filter, __u64 key)
{
	if (!(streams & ~filter->unfiltered))
		return streams;

	__u32 *naming = bpf_map_lookup_elem(&selected_ids, &key);
	return streams & (filter->unfiltered | (naming ? *naming : 0));
}

/*
 * Those of `streams` whose pids, tids and tree hold the task, exactly. Fills in its ids. The CPU is
 * left to filter_passes(), and names and cgroups to streams_wanting() and the server.
 */
static __always_inline __u32 streams_of_task(const struct control *control, __u32 streams,
                                             struct task_struct *task, struct task_facts *facts)
{
	find_ids(control, task, facts);
	streams &= filter_passes(&control->pids, facts->pid) &
	           filter_passes(&control->tids, facts->tid);
	if (!streams || !facts->pid)
		return 0;
	streams = keep_naming(streams, &control->pids, id_key(ID_PID, facts->pid));
	streams = keep_naming(streams, &control->tids, id_key(ID_TID, facts->tid));
	if (streams & control->tree_streams)
		streams &= ~control->tree_streams | trees_of(control, task);
	return streams;
}

/*
 * Drops the streams whose selector has rejected the thread. It costs more than streams_of_task(),
 * so call it when a sample is due. Fills in the rest of `facts`.
 */
static __always_inline __u32 streams_wanting(const struct control *control, __u32 streams,
                                             struct task_struct *task, struct task_facts *facts)
{
	find_identity(task, facts);
	return streams & ~streams_rejecting(control, facts->identity);
}
