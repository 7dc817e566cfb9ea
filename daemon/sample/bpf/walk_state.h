/* The state of a runtime's walk in BPF. */
#pragma once

#include "sample/bpf/control_map.h"
#include "sample/bpf/snapshot_shared.h"
#include "sample/bpf/walk_choice.h"

#define SHORTEST_WAKE_SHIFT 25 /* 34 ms */
#define LAST_WAKE_AGE_SHIFT 34 /* 17 s */

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk_state);
} walk_map SEC(".maps");

const volatile struct walk_choice walk_choice SEC(".rodata.runtimes") = {};

static __always_inline struct walk_state *this_walk(void)
{
	return only_entry(&walk_map);
}

static __always_inline __u64 process_age(void)
{
	return bpf_ktime_get_ns() - bpf_get_current_task_btf()->group_leader->start_time;
}

/*
 * For a runtime whose names BPF cannot copy: flags a name that is new, so that the collector is
 * woken to read it. `what` is a key that identifies the name.
 */
static __always_inline void note_name(struct walk_state *walk, __u64 what)
{
	struct control *control = only_entry(&control_map);
	__u64 key = mix(walk->process, what);

	if (!control || walk->age >> LAST_WAKE_AGE_SHIFT)
		return;
	walk->is_short_of_room |= control->names_sent[key % NAME_SLOTS] != key >> 32;
	control->names_sent[key % NAME_SLOTS] = key >> 32;
}

/*
 * While a young process has new names, the collector is woken at each thirtieth or so of its age,
 * so that little is unread when it exits.
 */
static __always_inline void leave_names_to_collector(struct walk_state *walk)
{
	struct control *control = only_entry(&control_map);
	__u64 shift = SHORTEST_WAKE_SHIFT;

	walk->described = walk->head.count;
	if (!control || walk->age >> LAST_WAKE_AGE_SHIFT)
		return;
	for (int bit = SHORTEST_WAKE_SHIFT + 5; bit < LAST_WAKE_AGE_SHIFT; bit++)
		shift += is_below(1ULL << bit, walk->age);
	/* The time step of the last wake-up. The lowest bit says that a new name has come since. */
	__u32 *woken = &control->names_sent[walk->process % NAME_SLOTS];
	__u32 step = mix(walk->process, walk->age >> shift << shift) << 1;
	__u32 state = *woken | walk->is_short_of_room;
	walk->is_short_of_room = state & 1 && state != (step | 1);
	*woken = walk->is_short_of_room ? step : state;
}

/*
 * Appends process memory to the snapshot. 0 if it does not fit or cannot be read; the collector
 * then tries to read it.
 */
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
