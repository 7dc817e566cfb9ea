/*
 * The resident size of each process over time. A row's weight is in byte-seconds, so that sums over
 * processes and over time both mean something.
 */
#include <string.h>

#include "ember/recorder.h"
#include "sample/embedded.h"
#include "sample/triggers/hook_budget.h"
#include "sample/triggers/resident/resident_entry.h"

EMBED_BPF(resident);

/* The most RESIDENT_STEPs to fill in. A longer gap means the host slept or the clock was set. */
#define MOST_CELLS 120
/* Sizes are rounded, so that those of a quiet process repeat and compress. */
#define SIZE_STEP (64 * KIB)

struct resident {
	struct bpf_link *sweep; /* The trigger owns it. */
	int64_t next_cell; /* The first RESIDENT_STEP that has no rows yet. */
	int64_t swept_at, cost;
};

static int prepare(struct trigger *trigger, struct error *error)
{
	bpf_program__set_autoattach(trigger_program(trigger, "ember_resident"), false);
	return 0;
}

static int start(struct trigger *trigger, int stream, const struct stream_request *request,
                 struct error *error)
{
	struct resident *resident = trigger->state;

	resident->sweep = bpf_program__attach(trigger_program(trigger, "ember_resident"));
	if (trigger_keep_link(trigger, resident->sweep) < 0)
		return fail(error, -ENOTSUP,
		            "the kernel would not list its processes (%s): it needs Linux 5.15 or "
		            "later",
		            strerror(errno));
	return 0;
}

static void send_entry(const struct resident_entry *entry, int64_t first, int64_t end,
                       const struct trigger_sink *sink)
{
	uint64_t bytes = (entry->pages * getpagesize() + SIZE_STEP / 2) / SIZE_STEP * SIZE_STEP;
	int64_t started = (wall_now() - (int64_t)entry->age) / RESIDENT_STEP;
	struct raw_sample sample = {
		.pid = entry->facts.pid,
		.tid = entry->facts.pid,
		.cpu = UINT32_MAX,
		.streams = 1U << STREAM_RESIDENT,
		.weight = bytes * (RESIDENT_STEP / SECOND),
		.count = 1,
		.context = CONTEXT_KERNEL_THREAD,
		.is_traced = true,
		.detail = {MAX(first, MIN(started, end - 1)), end},
		.is_described = true,
		.cgroup_token = entry->facts.cgroup_token,
	};

	memcpy(sample.comm, entry->facts.comm, sizeof(sample.comm));
	memcpy(sample.thread, entry->facts.comm, sizeof(sample.thread));
	sink->sample(sink->context, &sample);
}

static void review(struct trigger *trigger, struct review *review, const struct trigger_sink *sink)
{
	struct resident *resident = trigger->state;
	int64_t end = wall_now() / RESIDENT_STEP + 1;
	int64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	AUTO_BUFFER struct buffer entries = {0};

	review->due = monotonic_now() + REVIEW_PAUSE;
	if (end == resident->next_cell ||
	    monotonic_now() <
	            resident->swept_at + sweep_pause(trigger, resident->cost, review->is_asked))
		return;
	if (end < resident->next_cell || end - resident->next_cell > MOST_CELLS)
		resident->next_cell = end - 1;
	if (trigger_sweep(resident->sweep, &entries, sink) < 0)
		sink->note(sink->context, "the kernel would not list its processes, so some "
		                          "resident sizes are missing");
	for (size_t at = 0; at + sizeof(struct resident_entry) <= entries.size;
	     at += sizeof(struct resident_entry))
		send_entry((const void *)(entries.data + at), resident->next_cell, end, sink);
	/* The first sweep also has to look up each process, so only half of its cost counts. */
	resident->cost =
		(clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time) / (resident->swept_at ? 1 : 2);
	resident->swept_at = monotonic_now();
	resident->next_cell = end;
}

const struct trigger_kind resident_trigger = {
	resident_bpf,       resident_bpf_end, "Linux 5.15 or later", sizeof(struct resident),
	.prepare = prepare, .start = start,   .review = review,
};
