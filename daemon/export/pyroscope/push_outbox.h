/* What the backend is still owed. It is kept in history's bookmark, so a restart loses none of it.
 */
#pragma once

#include "export/pyroscope/push_pieces.h"
#include "export/pyroscope/push_target.h"

struct outbox {
	struct history *history;
	int64_t run, time; /* Everything from here on is owed, and so are the pieces. */
	struct pieces pieces;
	size_t max_piece_size;
	int64_t samples_expired;
};

void outbox_init(struct outbox *outbox, struct history *history);
void outbox_deinit(struct outbox *outbox);

/* Drops what has grown too old, and takes in the next window if there is one and room for it. */
bool outbox_refill(struct outbox *outbox, const struct push_target *target);
bool outbox_is_full(const struct outbox *outbox);
/* The start of the oldest window that is owed; 0 before the first is known. */
int64_t outbox_oldest(const struct outbox *outbox);

void outbox_remove(struct outbox *outbox, struct piece *piece);
/* Cuts the piece, and all later ones, smaller. False if it is small already. */
bool outbox_split(struct outbox *outbox, struct piece *piece);
