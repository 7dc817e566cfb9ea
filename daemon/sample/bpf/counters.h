/*
 * Exact counters of events, by thread and kind of event. The includer first defines the type
 * `counted_event`. Threads that find the map full are summed in a second one, so that the totals
 * still hold.
 */
#pragma once

#include "sample/bpf/counter_types.h"
#include "sample/bpf/trigger.h"

struct counter_key {
	struct counter_owner owner;
	counted_event event;
};

#define DEFINE_COUNTERS(name, entries) \
	DEFINE_MAP(name, HASH, BPF_F_NO_PREALLOC, entries, struct counter_key, struct counter_entry)

DEFINE_COUNTERS(counters, COUNTER_ENTRIES);
DEFINE_COUNTERS(counters_overflow, COUNTER_OVERFLOW_ENTRIES);

static __always_inline struct counter_entry *open_entry(struct counter_key *key,
                                                        const struct task_facts *facts)
{
	struct counter_entry first = {.cgroup_token = facts->cgroup_token,
	                              .comm = {facts->comm[0], facts->comm[1]},
	                              .thread = {facts->thread[0], facts->thread[1]},
	                              .pid = facts->pid,
	                              .tid = facts->tid};

	bpf_map_update_elem(&counters, key, &first, BPF_NOEXIST);
	struct counter_entry *entry = bpf_map_lookup_elem(&counters, key);
	if (entry)
		return entry;
	key->owner.identity = 0;
	__builtin_memset(&first, 0, sizeof(first));
	bpf_map_update_elem(&counters_overflow, key, &first, BPF_NOEXIST);
	return bpf_map_lookup_elem(&counters_overflow, key);
}

/* The caller sets `key->event`. `is_own` says that only the running thread adds to the entry. */
static __always_inline void counters_add(struct control *control, struct counter_key *key,
                                         __u32 streams, const struct task_facts *facts,
                                         const struct exact_counts *counts, bool is_own)
{
	bool needs_cpu = streams & ~control->cpus.unfiltered;

	key->owner =
		(struct counter_owner){facts->identity, control->generation, streams,
	                               needs_cpu ? bpf_get_smp_processor_id() : COUNTER_ANY_CPU};
	struct counter_entry *entry = bpf_map_lookup_elem(&counters, key) ?: open_entry(key, facts);
	if (!entry) {
		count_loss(control, streams, 0);
	} else if (is_own && key->owner.identity) {
		exact_counts_add(&entry->counts, counts);
	} else {
		__sync_fetch_and_add(&entry->counts.calls, counts->calls);
		__sync_fetch_and_add(&entry->counts.errors, counts->errors);
		__sync_fetch_and_add(&entry->counts.time, counts->time);
		if (counts->longest > entry->counts.longest)
			entry->counts.longest = counts->longest;
	}
}
