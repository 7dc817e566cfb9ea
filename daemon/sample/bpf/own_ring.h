/* The ring that this CPU writes its samples to. Each has a lock, so only a few CPUs share one. */
#pragma once

#include "sample/bpf/control_map.h"

/* Held through an array, so that the collector can swap in a ring of another size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MOST_RINGS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} ring_holder SEC(".maps");

static __always_inline void *own_ring(const struct control *control)
{
	__u32 index = bpf_get_smp_processor_id() % control->ring_count;

	return bpf_map_lookup_elem(&ring_holder, &index);
}

static __always_inline bool has_filled(void *ring, __u64 quarters)
{
	return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) * 4 >=
	       bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) * quarters;
}

/* At this level the collector is woken, and a sweep pauses until it has drained the ring. */
static __always_inline bool is_half_full(void *ring)
{
	return has_filled(ring, 2);
}

/* The recorder stops writing at 3/4 full, so that its bursts never crowd out CPU samples. */
static __always_inline bool is_ring_crowded(const struct control *control)
{
	void *ring = own_ring(control);

	return !ring || has_filled(ring, 3);
}
