/* The rows that wait to be sent: one stream for the history, and one for each capture. */
#pragma once

#include "base/error.h"
#include "collector/live_allocations.h"
#include "ember/feed.h"
#include "model/raw_sample.h"

/* Samples that have no stack to show. Only sums are kept, so that they cost no memory. */
struct dropped {
	double count, weight;
};

struct stream {
	bool is_open;
	bool is_sampling; /* False once its time is up. */
	bool is_stopping; /* The server has asked for its last rows. */
	bool follows_tree;
	uint32_t process_marks;
	enum profile_type type;
	struct trigger_parameters parameters;
	int64_t period;
	struct span time; /* Monotonic: samples outside it are not its own. */
	int64_t sweep_at; /* Monotonic; 0 unless its trigger polls. */
	int64_t covered_until; /* Monotonic. */
	VECTOR(struct row) rows;
	VECTOR(struct total) totals;
	struct live_allocations live;
	VECTOR(struct span) covered;
	struct dropped lost, over_budget;
	struct error rate_note; /* For the user, with every batch, if it is not empty. */
	VECTOR(char *) notes; /* Sent with the next batch only. */
	double held; /* The weight of the allocations that were live at its end. */
	int64_t growth; /* How much the resident size of the probed processes grew. */
};

struct streams {
	struct stream all[STREAM_COUNT];
	/* Wall time less monotonic time. It changes only when the clock is set, or at a resume. */
	int64_t offset, offset_before, offset_since;
};

void streams_init(struct streams *streams);
void stream_open(struct stream *stream, enum profile_type type, int64_t period, struct span time);
void stream_close(struct stream *stream);
void stream_add_note(struct stream *stream, const char *text);

int64_t streams_wall_time(const struct streams *streams, int64_t monotonic);
/* Records that sampling ran up to `horizon`. Call it before the clock is found to have moved. */
void streams_cover(struct streams *streams, int64_t horizon);
/* True if the clock has stepped. Samples from before `horizon` keep the old offset. */
bool streams_follow_clock(struct streams *streams, int64_t horizon);

/* A mask of the sample's streams that are open at its time. */
uint32_t streams_open_for(const struct streams *streams, const struct raw_sample *sample);
/* A mask of the sample's streams that count time in its thread state. */
uint32_t streams_wanting_state(const struct streams *streams, const struct raw_sample *sample);
/* To all but the recorder's streams. The row has the stack, labels and attributes. */
void streams_add(struct streams *streams, const struct raw_sample *sample, struct row row);
void streams_add_total(struct streams *streams, const struct raw_sample *sample, uint32_t name,
                       uint32_t labels);
void streams_add_over_budget(struct streams *streams, const struct raw_sample *sample);
/* Gives late names to the rows that the server has not seen yet. */
void streams_amend_live(struct streams *streams, const struct profile *names);
size_t streams_memory(const struct streams *streams);

/* Moves the stream's rows, coverage and note into `profile`, in place of those that it held. */
void stream_move_rows(struct stream *stream, struct profile *profile);
