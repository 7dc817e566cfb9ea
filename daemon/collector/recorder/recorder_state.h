/* What the recorder keeps. It is a part of the collector's state. */
#pragma once

#include "ember/feed.h"
#include "profile/profile.h"
#include "sample/sampler.h"

#define RUN_SLOTS 1024
#define STACKS_OF_A_RUN 8

/* The samples of one thread between two of its waits. */
struct long_run {
	uint32_t tid, labels;
	int64_t first, last; /* The times of the first and the last sample. */
	int64_t shortest; /* The length from which it is unusual. */
	int64_t reported; /* The length that it was last reported at. */
	uint32_t samples;
	uint32_t stacks[STACKS_OF_A_RUN]; /* A random subset of the samples' stacks. */
};

struct long_runs {
	/* Each thread's latest run, by tid modulo RUN_SLOTS. */
	struct run_start {
		uint32_t tid, blocks;
		int64_t time;
	} starts[RUN_SLOTS];
	VECTOR(struct long_run) open;
};

struct sampled_page {
	uint64_t id;
	struct row row;
	bool is_stored; /* The history has its row, and so has to hear of its release. */
};

struct sampled_pages {
	struct sampled_page *items;
	size_t count, capacity;
};

struct growth {
	struct sampled_pages fresh; /* In the ids of the collector's dictionary. */
	/* In the ids of `dictionary`, which outlasts the collector's. */
	struct sampled_pages settled;
	struct profile *dictionary;
	size_t dropped; /* Pages dropped since `dictionary` was last compacted. */
};

struct recorder {
	struct feed_recorder_part parts[RECORDER_PART_COUNT];
	struct review reviews[STREAM_COUNT]; /* Of the streams that have loaded a trigger. */
	uint32_t loaded; /* A bit for each of those streams. */
	uint32_t alarms; /* A bit for each stream whose BPF has asked for a review. */
	bool is_outdated; /* The settings have changed. */
	bool is_reviewing; /* A thread of the pool is reviewing the triggers. */
	bool is_asked, is_answering; /* A query waits for the next review, or for this one. */
	struct long_runs runs;
	struct growth growth;
};
