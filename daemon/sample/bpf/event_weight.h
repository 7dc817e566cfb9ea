/* For triggers whose events can come too fast to sample each: an event sampler for each CPU. */
#pragma once

#include "sample/bpf/event_sampler.h"
#include "sample/bpf/trigger.h"

DEFINE_MAP(event_samplers, PERCPU_ARRAY, 0, 1, __u32, struct event_sampler);

/* Captures of one type share their samples, at the highest rate that any of them asks for. */
static __always_inline __u64 shortest_interval(const struct control *control, __u32 streams)
{
	__u64 rate = 1;

	for (int stream = 1; stream < SHARED_STREAMS; stream++) {
		__u64 own = control->event_rates[stream] * (streams >> stream & 1);
		rate += (own - rate) * is_below(rate, own);
	}
	return 1000000000 / rate;
}

/* `cost` divides the rate, for samples that take that much longer than most. */
static __always_inline __u64 weigh_event(const struct control *control, enum profile_type type,
                                         __u64 size, __u64 shortest_period, __u64 cost, __u64 now)
{
	struct event_sampler *sampler = only_entry(&event_samplers);

	if (!sampler)
		return 0;
	if (event_sampler_needs_tuning(sampler, now))
		event_sampler_tune(sampler, now,
		                   cost * shortest_interval(control, control->of_type[type]),
		                   shortest_period);
	return event_sampler_weigh(sampler, size, now);
}
