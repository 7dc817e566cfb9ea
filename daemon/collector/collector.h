/*
 * The collector is the process that turns raw samples into rows of named stacks for the server. Its
 * resolver (resolve.h) works only from what is cached. Whatever may block is a lookup
 * (pending_lookup.h), which a pool of threads runs while the sample waits in a queue.
 */
#pragma once

#include "collector/wait_state.h"
#include "ember/recorder.h"
#include "sample/sampler.h"

struct recorder_settings {
	bool wants[RECORDER_PART_COUNT];
};

extern const struct option_group recorder_options; /* The [recorder] section of the config. */

/* A plain value, so that it can cross a socket as it is. */
struct collector_settings {
	int64_t frequency;
	enum sampler_choice sampler; /* Needs a restart. */
	int64_t max_samples_per_second;
	int64_t cache_size; /* 0 to suit the number of CPUs. */
	bool always_on; /* False in a daemon that only serves captures. */
	char debug_folders[1024]; /* Separated by colons. */
	char history_labels[512]; /* Keys, separated by commas. */
	struct recorder_settings recorder;
	struct state_patterns states;
};

/* The [sampling] section of the config. */
extern const struct option_group collector_options;

struct collector;

/*
 * Starts sampling. `feed_fd` leads to the server (ember/feed.h). On `settings_fd`, a
 * SOCK_SEQPACKET socket, each packet is a new struct collector_settings. Starts no thread, so
 * the caller can still shed privileges for the whole process. Takes both descriptors.
 */
int collector_create(const struct collector_settings *settings, int feed_fd, int settings_fd,
                     struct collector **ret, struct error *error);
/* Takes the socket on which the supervisor opens uprobes (model/uprobe.h). */
void collector_allow_probes(struct collector *collector, int probes_fd);
/* Returns 0 after FEED_FINISH. The process is expected to exit then. */
int collector_run(struct collector *collector, struct error *error);
