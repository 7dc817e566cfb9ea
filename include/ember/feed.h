/*
 * What the server and the collector say to each other, over a stream socket pair. Each message is
 * a struct feed_header and `size` bytes. Requests are fixed-size structs, so the privileged side
 * parses no text that a client wrote; the server alone applies regular expressions and paths.
 */
#pragma once

#include <stdint.h>

#include "ember/profile_types.h"
#include "ember/recorder.h"
#include "ember/streams.h"

#define FEED_MAX_MESSAGE (256 << 20)

#define FEED_ENDLESS (INT64_MAX / 2) /* The duration of STREAM_WALL_HISTORY. */

enum feed_kind {
	/* From the server. */
	FEED_START = 1, /* struct feed_start. Answered by FEED_STARTED or FEED_REFUSED. */
	FEED_STOP, /* Empty. Answered by the stream's last FEED_ROWS, then FEED_STOPPED. */
	FEED_FLUSH, /* Empty. Answered by all rows up to now, FEED_STATUS, then FEED_FLUSHED. */
	FEED_UNWANTED, /* uint32_t[]: label sets whose threads the stream's selector rejects. */
	FEED_FINISH, /* Empty. Answered as FEED_FLUSH is, after which the collector exits 0. */
	FEED_SWEEP, /* Empty. The next flush also brings the waits that have not ended. */

	/* From the collector. */
	FEED_STATUS, /* struct feed_status. The first one says that sampling has begun. */
	FEED_ROWS, /* profile_encode_additions, on one dictionary that all streams share. */
	FEED_RESET, /* Empty. The dictionary starts afresh, and its epoch goes up by one. */
	FEED_NAMES, /* profile_encode: late names for profile_amend; `asked` spans their samples. */
	FEED_STARTED, /* Empty. Sampling is armed. */
	FEED_REFUSED, /* A NUL-ended line with the cause and the remedy. */
	FEED_STOPPED, /* Empty. The stream's number is free again. */
	FEED_FLUSHED, /* Empty. */
	FEED_SCALINGS, /* struct feed_scaling[], before FEED_STOPPED. */
};

struct feed_header {
	uint32_t size;
	uint16_t kind;
	uint16_t stream;
	/*
	 * FEED_FLUSH and FEED_FLUSHED: a sequence number; an answer also covers all lower ones.
	 * FEED_UNWANTED: the epoch of the dictionary, counted from 0.
	 */
	uint64_t serial;
};

struct feed_ids {
	uint32_t count; /* 0 for all */
	uint32_t items[EMBER_MAX_SELECTED_IDS];
};

struct feed_start {
	uint32_t type; /* enum profile_type */
	uint32_t frequency;
	int64_t duration; /* No sample is taken after this long, even if FEED_STOP comes late. */
	uint32_t
		tree; /* If not 0: only this process, from its next exec on, and its descendants. */
	struct feed_ids pids, tids, cpus;
	struct trigger_parameters parameters;
};

/* A late correction: multiply the rows already sent for this process and time by `factor`. */
struct feed_scaling {
	int64_t start, end; /* Since the Unix epoch. One process's ranges do not overlap. */
	double factor;
	uint64_t pid;
};

#define FEED_PROBLEM_FILES 32

enum file_problem {
	FILE_STALLED, /* Its file system does not answer. */
	FILE_TOO_SLOW, /* It takes too much CPU time. */
	FILE_CORRUPT, /* It is corrupt, or has a table past the limits. */
	FILE_PROBLEM_COUNT
};

struct feed_problem_file {
	uint32_t problem;
	char path[252];
};

struct feed_recorder_part {
	uint8_t is_on, is_backed_off;
	char reason[254]; /* Why it is off. */
};

/* Counts of samples are not here: the server takes them from the rows. */
struct feed_status {
	char sampler[8];
	char sampler_reason[248];
	uint32_t frequency; /* In force for the always-on samples. */
	uint32_t frequency_asked; /* Higher if the ceiling on samples a second lowered it. */
	uint32_t cpus;
	uint32_t processes, files; /* Tracked now. */
	uint32_t kernel_symbols; /* 0 while they are hidden or not yet read. */
	uint64_t process_records_lost;
	uint64_t ring_bytes; /* Kernel memory in rings and maps. */
	uint64_t evictions; /* How often max_memory has emptied the caches. */
	uint64_t samples_hurried; /* Counted without their lookups, because memory was short. */
	/* CPU time since the start: `steal` went to a hypervisor; `busy` is all but idle time. */
	int64_t steal, busy;
	struct feed_recorder_part recorder[RECORDER_PART_COUNT];
	/* An empty path ends the list. */
	struct feed_problem_file problem_files[FEED_PROBLEM_FILES];
};
