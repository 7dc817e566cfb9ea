#include "sample/triggers/counters.h"

#include <bpf/bpf.h>
#include <string.h>

#include "sample/bpf/counter_types.h"

/* Few enough to fit in the collector's queue, even if each has to wait for a cgroup lookup. */
#define ENTRIES_AT_ONCE 4096

struct counter_key {
	struct counter_owner owner;
	char event[COUNTED_EVENT_SIZE];
};

static const char *const map_names[] = {"counters", "counters_overflow"};

static bool belongs_to(const struct trigger *trigger, int stream, const struct counter_key *key)
{
	return key->owner.streams & 1U << stream &&
	       key->owner.generation >= trigger->control->generations[stream];
}

static void send_entry(const struct trigger *trigger, int stream, const struct counter_key *key,
                       const struct counter_entry *entry, const struct trigger_sink *sink)
{
	struct raw_sample sample = {
		.pid = entry->pid,
		.tid = entry->tid,
		.cpu = key->owner.cpu,
		.streams = 1U << stream,
		.context = CONTEXT_KERNEL_THREAD,
		.exact = entry->counts,
		.is_described = true,
		.identity = key->owner.identity,
		.cgroup_token = entry->cgroup_token,
	};

	memcpy(sample.comm, entry->comm, sizeof(sample.comm));
	memcpy(sample.thread, entry->thread, sizeof(sample.thread));
	trigger->kind->name_event(key->event, sample.leaf);
	sink->sample(sink->context, &sample);
}

void counters_flush(struct trigger *trigger, int stream, const struct trigger_sink *sink)
{
	size_t sent = 0;

	for (size_t i = 0; i < ARRAY_LENGTH(map_names); i++) {
		int map = trigger_map_fd(trigger, map_names[i]);
		struct counter_key key = {0};
		struct counter_entry entry;
		for (const void *last = NULL; bpf_map_get_next_key(map, last, &key) == 0;
		     last = &key) {
			if (!belongs_to(trigger, stream, &key) ||
			    bpf_map_lookup_elem(map, &key, &entry) < 0 || !entry.counts.calls)
				continue;
			send_entry(trigger, stream, &key, &entry, sink);
			if (++sent % ENTRIES_AT_ONCE == 0)
				sink->catch_up(sink->context);
		}
	}
}

static bool is_needed(const struct trigger *trigger, uint32_t streams,
                      const struct counter_key *key)
{
	for (int stream = 1; stream < SHARED_STREAMS; stream++)
		if (streams & 1U << stream && belongs_to(trigger, stream, key))
			return true;
	return false;
}

void counters_stop(struct trigger *trigger, int stream)
{
	uint32_t others = trigger->streams & ~(1U << stream);

	for (size_t i = 0; others && i < ARRAY_LENGTH(map_names); i++) {
		int map = trigger_map_fd(trigger, map_names[i]);
		struct counter_key next = {0};
		for (bool more = bpf_map_get_next_key(map, NULL, &next) == 0; more;) {
			struct counter_key key = next;
			more = bpf_map_get_next_key(map, &key, &next) == 0;
			if (!is_needed(trigger, others, &key))
				bpf_map_delete_elem(map, &key);
		}
	}
}
