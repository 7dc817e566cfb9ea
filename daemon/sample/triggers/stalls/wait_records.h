/*
 * What the recorder keeps of each thread. The hook runs at every switch, so this is a plain array
 * by thread id, and one cache line. A thread that loses its place to another moves to a hash table.
 */
#pragma once

#include "sample/triggers/waiting/scheduler.h"

#define RECORD_SLOTS 8192
#define MOST_DISPLACED 32768

/* Times are by the scheduler's clock, which costs nothing to read. */
struct wait_record {
	__u32 tid; /* 0 if the slot is free. */
	__u32 signature; /* Of this wait, once a sweep has met it. */
	__u64 left_at; /* 0 while it runs. */
	struct run_counters counters;
	__u64 counted_until;
	__u32 reported; /* The length at which this wait was last reported, in milliseconds. */
	struct routine_wait {
		__u16 place, length : 15, is_polling : 1;
	} routine; /* See routine_waits.h. All 0 if it has none. */
};

struct wait_record records[RECORD_SLOTS] __attribute__((aligned(64)));

DEFINE_MAP(displaced, HASH, BPF_F_NO_PREALLOC, MOST_DISPLACED, __u32, struct wait_record);

static __always_inline __u64 scheduler_clock(struct task_struct *running)
{
	return bpf_core_field_exists(running->se.cfs_rq) ? running->se.cfs_rq->rq->clock
	                                                 : bpf_ktime_get_ns();
}

/* When a waiting thread last ran, for one whose switch the hook did not see. */
static __always_inline __u64 last_ran_at(struct task_struct *task, __u64 now)
{
	if (!bpf_core_field_exists(task->se.cfs_rq) || !task->se.exec_start)
		return now;
	struct rq *queue = task->se.cfs_rq->rq;
	return lesser(task->se.exec_start + (queue->clock - queue->clock_task), now);
}

static __always_inline struct wait_record *find_record(__u32 tid)
{
	struct wait_record *slot = &records[tid % RECORD_SLOTS];

	if (slot->tid == tid)
		return slot;
	__u32 key = tid;
	return bpf_map_lookup_elem(&displaced, &key);
}

/* Gives the slot to a thread that is about to run. */
static __noinline void take_slot(struct wait_record *slot, __u32 tid)
{
	__u32 owner = slot->tid;

	if (owner)
		bpf_map_update_elem(&displaced, &owner, slot, BPF_ANY);
	const struct wait_record *own = bpf_map_lookup_elem(&displaced, &tid);
	if (own) {
		*slot = *own;
		bpf_map_delete_elem(&displaced, &tid);
	} else {
		*slot = (struct wait_record){tid};
	}
}

/* For a sleeping thread, which does not evict a slot's owner. NULL if there is no room. */
static __always_inline struct wait_record *add_record(__u32 tid)
{
	static const struct wait_record empty;
	struct wait_record *record = &records[tid % RECORD_SLOTS];

	if (record->tid) {
		bpf_map_update_elem(&displaced, &tid, &empty, BPF_NOEXIST);
		record = bpf_map_lookup_elem(&displaced, &tid);
	}
	if (record)
		*record = (struct wait_record){tid};
	return record;
}

static __always_inline void remove_record(__u32 tid)
{
	struct wait_record *slot = &records[tid % RECORD_SLOTS];

	if (slot->tid == tid)
		slot->tid = 0;
	else
		bpf_map_delete_elem(&displaced, &tid);
}
