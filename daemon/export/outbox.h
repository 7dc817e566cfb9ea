/* What is still owed (unsent) to one destination. Bookmarks keep that over a restart. */
#pragma once

#include "export/exporter.h"

/* Where a type's next window starts. Earlier samples are unsent only if they are in `batches`. */
struct outbox_cursor {
	int64_t run, time;
};

struct outbox {
	struct history *history;
	struct outbox_cursor cursors[EXPORT_TYPE_COUNT];
	struct export_batches batches;
	unsigned accepted; /* Batches accepted since the last split. */
	int64_t samples_expired;
};

/* Borrows the destination. */
void outbox_init(struct outbox *outbox, struct history *history,
                 const struct destination *destination);
void outbox_deinit(struct outbox *outbox);

/* Drops expired batches. If there is room, cuts each type's next finished window into batches. */
bool outbox_refill(struct outbox *outbox);
bool outbox_is_full(const struct outbox *outbox);
/* The start of the oldest window that is owed; 0 before the first is known. */
int64_t outbox_oldest(const struct outbox *outbox);
/* How long it is until a refill may find more. */
int64_t outbox_time_to_refill(const struct outbox *outbox);

void outbox_remove(struct outbox *outbox, struct export_batch *batch);
/* Removes a batch that the backend accepted. After many of these, the batch size grows again. */
void outbox_accept(struct outbox *outbox, struct export_batch *batch);
/* Cuts the batch, and later ones, smaller. False if it is small already. */
bool outbox_split(struct outbox *outbox, struct export_batch *batch);
