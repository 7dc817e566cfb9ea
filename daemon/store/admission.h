/*
 * Query admission. A query needs one of its listener's few query slots, which bound the CPU, and a
 * memory slot, which bounds what it builds. An answer that is being streamed holds no memory slot,
 * and a query slot only while it makes its next part. So a slow client delays nobody until the
 * memory for streaming is used up.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "store/history.h"

/* How often max_memory has caused downsampling or a refusal, since the daemon started. */
struct memory_limit_counts {
	_Atomic uint64_t captures_downsampled, answers_downsampled, answers_refused;
};

extern struct memory_limit_counts memory_limit_counts;

/* Each listener has its own admission state. */
struct admission {
	size_t slots;
	bool is_remote;
	uint64_t arrivals, departures; /* Slots are granted in order of arrival. */
	_Atomic size_t streaming_bytes; /* What the answers that are being streamed hold. */
	_Atomic int64_t streamed_at; /* When a client last took a part: monotonic. */
};

/* All of these are for any thread but the event loop's, and may wait. */

void admission_take_query_slot(struct admission *admission);
void admission_release_query_slot(struct admission *admission);
/*
 * Takes a query slot and a memory slot, once clients have read enough of the answers being
 * streamed. False if they have stalled instead; the slots are held then too.
 */
bool admission_wait(struct admission *admission);

void memory_slot_take(void);
/*
 * Calls history_query(), and retries in the large memory slot if a small one cost detail or the
 * answer. The caller holds a memory slot.
 */
int admission_query(struct history *history, const struct history_query *query,
                    struct profile **ret, struct error *error);
/* Swaps the thread's small memory slot for the large one. False if it held no small slot. */
bool memory_slot_enlarge(void);
void memory_slot_release(void); /* If the thread is in one. */
