/* How BPF has the collector review a stream of the recorder at once. */
#pragma once

#include "sample/bpf/emit.h"

#define CALLS_CHARGED_AT_ONCE 1024

static __always_inline void ask_for_review(struct control *control, __u32 stream)
{
	void *ring = own_ring(control);

	if (!ring || control->wants_review[stream])
		return;
	control->wants_review[stream] = true;
	/* Wake the collector with a bare timestamp, which is too short to be read as a sample. */
	__u64 now = bpf_ktime_get_ns();
	bpf_ringbuf_output(ring, &now, sizeof(now), BPF_RB_FORCE_WAKEUP);
}

/*
 * Charges a hook's call to its budget, and asks for a review once that is spent. `calls` is the
 * hook's count on this CPU.
 */
static __always_inline void count_call(__u64 *calls, __u32 stream)
{
	if (++*calls % CALLS_CHARGED_AT_ONCE)
		return;
	struct control *control = only_entry(&control_map);
	if (control && (control->calls_left[stream] -= CALLS_CHARGED_AT_ONCE) < 0)
		ask_for_review(control, stream);
}
