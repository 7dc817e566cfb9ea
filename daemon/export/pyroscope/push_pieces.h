/* Cuts a stretch of history into profiles that a backend takes: one service each, none too large.
 */
#pragma once

#include "store/history.h"

/*
 * Some samples of one window. They are numbered in an order that is the same whenever the window
 * is read, so a portion can be saved as these few numbers and be made again after a restart.
 */
struct portion {
	int64_t run;
	struct span window;
	int64_t first, end;
};

struct piece {
	struct portion portion;
	char *service, *container, *pod;
	struct buffer pprof; /* Gzipped. */
	size_t plain_size;
	size_t stacks;

	int tries;
	int strikes; /* Failures after which the backend took something else. */
	bool awaits_strike;
	int64_t due; /* Monotonic. */
};

struct pieces {
	struct piece *items;
	size_t count, capacity;
};

void piece_deinit(struct piece *piece);

/* Appends the portion's samples, in pieces of up to `max_size` bytes before compression. */
void pieces_cut(struct pieces *pieces, struct history *history, struct portion portion,
                size_t max_size);
