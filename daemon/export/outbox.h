/* What one destination is still owed. Its bookmarks in the history keep that over a restart. */
#pragma once

#include "export/exporter.h"

/* Everything of one type from here on is owed, and so are the batches. */
struct outbox_cursor {
	int64_t run, time;
};

struct outbox {
	struct history *history;
	struct outbox_cursor cursors[EXPORT_TYPE_COUNT];
	struct export_batches batches;
	unsigned accepted; /* Batches, since their size last changed. */
	int64_t samples_expired;
};

/* Borrows the destination. */
void outbox_init(struct outbox *outbox, struct history *history,
                 const struct destination *destination);
void outbox_deinit(struct outbox *outbox);

/* Drops what has grown too old, and takes in each type's next window if there is one and it fits.
 */
bool outbox_refill(struct outbox *outbox);
bool outbox_is_full(const struct outbox *outbox);
/* The start of the oldest window that is owed; 0 before the first is known. */
int64_t outbox_oldest(const struct outbox *outbox);
/* How long it is until a refill may find more. */
int64_t outbox_time_to_refill(const struct outbox *outbox);

void outbox_remove(struct outbox *outbox, struct export_batch *batch);
/* The same for one that the backend took. After many such, batches grow again. */
void outbox_accept(struct outbox *outbox, struct export_batch *batch);
/* Cuts the batch, and later ones, smaller. False if it is small already. */
bool outbox_split(struct outbox *outbox, struct export_batch *batch);
