/* The sampled blocks that have not been freed. Each has an id, which its sample carries. */
#pragma once

#include "sample/bpf/trigger.h"
#include "sample/triggers/heap/heap_types.h"

#define ALLOCATION_TIME_SHIFT 12

struct address_key {
	__u64 space;
	__u64 address;
};

#define DEFINE_TABLE(name, entries, key_type, value_type) \
	DEFINE_MAP(name, HASH, BPF_F_NO_PREALLOC, entries, key_type, value_type)

DEFINE_TABLE(allocations, MAX_TRACKED_BLOCKS, __u64, __u8); /* To an enum allocation_state. */
DEFINE_TABLE(blocks, MAX_TRACKED_BLOCKS, struct address_key, __u64);

/* An id for a process's address space. It changes at each exec. */
static __always_inline __u64 address_space(struct task_struct *task)
{
	return mix(mix(task->tgid, task->group_leader->start_time), task->self_exec_id);
}

/* The key space that holds a block during realloc(), when another thread may get its address. */
static __always_inline __u64 being_resized(__u64 space)
{
	return space + 1;
}

/* Later ids are greater. 0 if the table is full. */
static __always_inline __u64 new_allocation_id(__u64 now)
{
	__u64 allocation_id = now << ALLOCATION_TIME_SHIFT | bpf_get_smp_processor_id();
	__u8 state = ALLOCATION_IN_CALL;

	return bpf_map_update_elem(&allocations, &allocation_id, &state, BPF_NOEXIST) == 0
	               ? allocation_id
	               : 0;
}

static __always_inline void forget_allocation(__u64 allocation_id)
{
	if (allocation_id)
		bpf_map_delete_elem(&allocations, &allocation_id);
}

/* Gives the block's allocation id, or 0. */
static __always_inline __u64 untrack(__u64 space, __u64 address)
{
	struct address_key key = {space, address};
	__u64 *known = bpf_map_lookup_elem(&blocks, &key);
	__u64 allocation_id = known ? *known : 0;

	if (allocation_id)
		bpf_map_delete_elem(&blocks, &key);
	return allocation_id;
}

static __always_inline void track(__u64 space, __u64 address, __u64 allocation_id)
{
	struct address_key key = {space, address};
	__u8 *state = allocation_id ? bpf_map_lookup_elem(&allocations, &allocation_id) : NULL;

	if (!state)
		return;
	forget_allocation(untrack(space, address));
	if (address && bpf_map_update_elem(&blocks, &key, &allocation_id, BPF_ANY) == 0)
		*state = ALLOCATION_RETURNED;
	else
		forget_allocation(allocation_id);
}
