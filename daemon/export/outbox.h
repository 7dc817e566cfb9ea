/* What one destination is still owed. Its bookmark in the history keeps that over a restart. */
#pragma once

#include "export/exporter.h"

struct outbox {
	struct history *history;
	int64_t run, time; /* Everything from here on is owed, and so are the batches. */
	struct export_batches batches;
	int64_t samples_expired;
};

void outbox_init(struct outbox *outbox, struct history *history, const struct exporter *exporter);
void outbox_deinit(struct outbox *outbox);

/* Drops what has grown too old, and takes in the next window if there is one and it fits. */
bool outbox_refill(struct outbox *outbox, const struct destination *destination);
bool outbox_is_full(const struct outbox *outbox);
/* The start of the oldest window that is owed; 0 before the first is known. */
int64_t outbox_oldest(const struct outbox *outbox);

void outbox_remove(struct outbox *outbox, struct export_batch *batch);
/* Cuts the batch, and all later ones, smaller. False if it is small already. */
bool outbox_split(struct outbox *outbox, struct export_batch *batch);
