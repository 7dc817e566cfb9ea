/* The state of a runtime's walk in BPF. */
#pragma once

#include "sample/bpf/control_map.h"
#include "sample/bpf/snapshot_shared.h"

#define SHORTEST_WAKE_SHIFT 25 /* 34 ms */
#define LAST_WAKE_AGE_SHIFT 34 /* 17 s */

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk_state);
} walk_map SEC(".maps");

/* A bit for each. It is constant once loaded, so the verifier skips the code of the others. */
const volatile __u32 loaded_runtimes SEC(".rodata.runtimes") = 0;

static __always_inline struct walk_state *walk_of(int runtime)
{
	return loaded_runtimes & 1U << runtime ? only_entry(&walk_map) : NULL;
}

/*
 * For a runtime whose names cannot be copied here. The collector is woken at each thirtieth or so
 * of a young process's age, so that little is unread when that exits.
 */
static __always_inline void leave_names_to_collector(struct walk_state *walk)
{
	struct control *control = only_entry(&control_map);
	__u64 age = bpf_ktime_get_ns() - bpf_get_current_task_btf()->group_leader->start_time;
	__u64 shift = SHORTEST_WAKE_SHIFT;

	walk->described = walk->head.count;
	if (!control || age >> LAST_WAKE_AGE_SHIFT)
		return;
	for (int bit = SHORTEST_WAKE_SHIFT + 5; bit < LAST_WAKE_AGE_SHIFT; bit++)
		shift += is_below(1ULL << bit, age);
	__u32 *woken = &control->names_sent[walk->process % NAME_SLOTS];
	__u32 step = mix(walk->process, age >> shift << shift);
	walk->is_short_of_room = *woken != step;
	*woken = step;
}

/* 0 if it does not fit. What cannot be read is left for the collector to try. */
static __always_inline int add_excerpt(struct walk_state *walk, __u64 address, __u64 size)
{
	struct excerpt *excerpt = snapshot_body_at(walk, walk->head.size - sizeof(walk->head));

	barrier_var(size);
	if (size > LONGEST_EXCERPT || walk->head.size + sizeof(*excerpt) + size + 8 > SNAPSHOT_AREA)
		return 0;
	*excerpt = (struct excerpt){address, size};
	if (bpf_probe_read_user(excerpt + 1, size, (void *)address) != 0)
		return 0;
	walk->head.size += sizeof(*excerpt) + (size + 7) / 8 * 8;
	return 1;
}
