/* The sampled blocks that have not been freed. Each has a ticket, which its sample carries. */
#pragma once

#include "sample/bpf/trigger.h"
#include "sample/triggers/heap/heap_types.h"

#define TICKET_TIME_SHIFT 12

struct address_key {
	__u64 space;
	__u64 address;
};

#define DEFINE_TABLE(name, entries, key_type, value_type) \
	struct {                                          \
		__uint(type, BPF_MAP_TYPE_HASH);          \
		__uint(map_flags, BPF_F_NO_PREALLOC);     \
		__uint(max_entries, entries);             \
		__type(key, key_type);                    \
		__type(value, value_type);                \
	} name SEC(".maps")

DEFINE_TABLE(tickets, MAX_TRACKED_BLOCKS, __u64, __u8); /* To an enum ticket_state. */
DEFINE_TABLE(blocks, MAX_TRACKED_BLOCKS, struct address_key, __u64);

/* Stands for one process, between two execs. */
static __always_inline __u64 address_space(struct task_struct *task)
{
	return mix(mix(task->tgid, task->group_leader->start_time), task->self_exec_id);
}

/* Where a block is kept during realloc(), while another thread may be given its address. */
static __always_inline __u64 being_resized(__u64 space)
{
	return space + 1;
}

/* Later tickets are greater. 0 if the table is full. */
static __always_inline __u64 issue_ticket(__u64 now)
{
	__u64 ticket = now << TICKET_TIME_SHIFT | bpf_get_smp_processor_id();
	__u8 state = TICKET_IN_CALL;

	return bpf_map_update_elem(&tickets, &ticket, &state, BPF_NOEXIST) == 0 ? ticket : 0;
}

static __always_inline void revoke(__u64 ticket)
{
	if (ticket)
		bpf_map_delete_elem(&tickets, &ticket);
}

/* Gives the block's ticket, or 0. */
static __always_inline __u64 untrack(__u64 space, __u64 address)
{
	struct address_key key = {space, address};
	__u64 *known = bpf_map_lookup_elem(&blocks, &key);
	__u64 ticket = known ? *known : 0;

	if (ticket)
		bpf_map_delete_elem(&blocks, &key);
	return ticket;
}

static __always_inline void track(__u64 space, __u64 address, __u64 ticket)
{
	struct address_key key = {space, address};
	__u8 *state = ticket ? bpf_map_lookup_elem(&tickets, &ticket) : NULL;

	if (!state)
		return;
	revoke(untrack(space, address));
	if (address && bpf_map_update_elem(&blocks, &key, &ticket, BPF_ANY) == 0)
		*state = TICKET_RETURNED;
	else
		revoke(ticket);
}
