/* Cuts history into batches: profiles of one service each, small enough for the backend. */
#pragma once

#include "export/destination.h"
#include "export/types.h"
#include "store/history.h"

/*
 * A range of the samples in one window of time. They are numbered in the same order whenever the
 * window is read, so a batch can be saved as these few numbers and rebuilt after a restart.
 */
struct sample_range {
	int64_t run;
	struct span window;
	int64_t first, end;
};

struct export_batch {
	enum export_type type;
	struct sample_range range;
	char *service, *container, *pod, *namespace; /* Names, or else ids. */
	struct buffer body;
	size_t plain_size; /* Before compression. */
	size_t stacks;

	int tries;
	int failures; /* Counts a failure only if the backend then accepted another batch. */
	bool has_just_failed;
	int rate_limits; /* Refusals by a rate limit. Only a large batch can be their cause. */
	int64_t due; /* Monotonic. */
};

struct export_batches {
	const struct destination *destination;
	size_t max_size; /* Of a batch, before compression. */
	struct export_batch *items;
	size_t count, capacity;
};

void export_batch_deinit(struct export_batch *batch);
void export_batches_add(struct export_batches *batches, struct history *history,
                        enum export_type type, struct sample_range range);
/* How many samples a window has to send. */
int64_t export_count_samples(struct history *history, enum export_type type, int64_t run,
                             struct span window);

/* The same for every try of one batch, and different for any other. */
struct export_id {
	uint8_t bytes[16];
} export_batch_id(const struct export_batch *batch, const struct destination *destination);
