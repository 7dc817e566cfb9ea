/*
 * What the collector's threads share. The pool's lock guards all of it, and nothing blocks while
 * that is held.
 */
#pragma once

#include "base/pool.h"
#include "base/records.h"
#include "collector/collector.h"
#include "collector/kernel/kernel.h"
#include "collector/link.h"
#include "collector/pressure.h"
#include "collector/problem_files.h"
#include "collector/recorder/recorder_state.h"
#include "collector/stack_table.h"
#include "collector/streams.h"
#include "collector/wakers.h"
#include "host/cpus.h"
#include "process/roots.h"
#include "runtime/slots.h"

/* What generated.c keeps. */
struct generated {
	struct jit_process *by_process;
	uint32_t last_serial;
	VECTOR(struct jit_process *) to_close;
	VECTOR(struct profile *) names; /* Late names that have not been sent. */
	/* For reader_frames.c: the time of its last sample, and when its youngest process began. */
	int64_t read_at, youngest;
	int64_t hurried_at; /* The time of a capture's last sample whose code may not last. */
};

/* What tokens.c keeps. */
struct tokens {
	RECORDS(uint32_t) summary_ids; /* By an interpreted function in a process. */
	struct intern summaries; /* Processes that run the same code share these. */
	/* The tokens that the latest pending lookup is to read. */
	VECTOR(struct slot_token) wanted;
	struct interpreter wanted_of;
	uint32_t epoch; /* Goes up when the tables are emptied. */
};

struct collector {
	struct collector_settings settings;
	struct sampler *sampler;
	struct processes processes;
	struct roots *roots;
	struct mounts *mounts;
	struct problem_files problem_files;
	struct kernel_symbols kernel;
	struct generated generated;
	struct tokens tokens;
	struct {
		uint32_t wanted, loaded;
	} walks; /* Of walk_loading.c: a bit for each runtime. */
	int wake_fd; /* An eventfd, by which a worker wakes the draining thread. */
	struct stack_table stacks;
	struct streams streams;
	struct wakers wakers;
	struct recorder recorder;
	int64_t wall_swept_at; /* For STREAM_WALL_HISTORY. */
	struct pool *pool;
	struct workers *workers;
	struct link link;
	struct pressure pressure;

	int cpus; /* Online at the start. */
	int settings_fd, probes_fd;
	int clock_fd; /* Readable when the wall clock has been set. */
	uint64_t run_id; /* Tells this run's processes from those of any other. */
	uint64_t records_lost;
	int64_t process_sampled_at;
	struct cpu_times times_at_start;

	/* A request that is answered once the samples from before `until` have been resolved. */
	struct {
		int64_t until, give_up_at; /* `give_up_at` is 0 while there is none. */
		uint64_t flush_serial;
		bool flush, finish;
	} asked;
};

/* The cache is split between the dictionary and the files' tables. */
size_t collector_dictionary_budget(const struct collector *collector);
size_t collector_tables_budget(const struct collector *collector);
