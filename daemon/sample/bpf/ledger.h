/*
 * Counts every event, by thread and subject. The includer first defines `ledger_subject`. Threads
 * that find the ledger full are summed in a second one, so that the totals still hold.
 */
#pragma once

#include "sample/bpf/ledger_types.h"
#include "sample/bpf/trigger.h"

struct ledger_key {
	struct ledger_account account;
	ledger_subject subject;
};

#define DEFINE_LEDGER(name, entries)                  \
	struct {                                      \
		__uint(type, BPF_MAP_TYPE_HASH);      \
		__uint(map_flags, BPF_F_NO_PREALLOC); \
		__uint(max_entries, entries);         \
		__type(key, struct ledger_key);       \
		__type(value, struct ledger_entry);   \
	} name SEC(".maps")

DEFINE_LEDGER(ledger, LEDGER_ENTRIES);
DEFINE_LEDGER(ledger_overflow, LEDGER_OVERFLOW_ENTRIES);

static __always_inline struct ledger_entry *open_entry(struct ledger_key *key,
                                                       const struct task_facts *facts)
{
	struct ledger_entry first = {.cgroup_token = facts->cgroup_token,
	                             .comm = {facts->comm[0], facts->comm[1]},
	                             .thread = {facts->thread[0], facts->thread[1]},
	                             .pid = facts->pid,
	                             .tid = facts->tid};

	bpf_map_update_elem(&ledger, key, &first, BPF_NOEXIST);
	struct ledger_entry *entry = bpf_map_lookup_elem(&ledger, key);
	if (entry)
		return entry;
	key->account.identity = 0;
	__builtin_memset(&first, 0, sizeof(first));
	bpf_map_update_elem(&ledger_overflow, key, &first, BPF_NOEXIST);
	return bpf_map_lookup_elem(&ledger_overflow, key);
}

/* `key` comes with its subject. `is_own` says that only the running thread adds to the entry. */
static __always_inline void ledger_add(struct control *control, struct ledger_key *key,
                                       __u32 streams, const struct task_facts *facts,
                                       const struct exact_counts *counts, bool is_own)
{
	bool needs_cpu = streams & ~control->cpus.unfiltered;

	key->account =
		(struct ledger_account){facts->identity, control->generation, streams,
	                                needs_cpu ? bpf_get_smp_processor_id() : LEDGER_ANY_CPU};
	struct ledger_entry *entry = bpf_map_lookup_elem(&ledger, key) ?: open_entry(key, facts);
	if (!entry) {
		count_loss(control, streams, 0);
	} else if (is_own && key->account.identity) {
		exact_counts_add(&entry->counts, counts);
	} else {
		__sync_fetch_and_add(&entry->counts.calls, counts->calls);
		__sync_fetch_and_add(&entry->counts.errors, counts->errors);
		__sync_fetch_and_add(&entry->counts.time, counts->time);
		if (counts->longest > entry->counts.longest)
			entry->counts.longest = counts->longest;
	}
}
