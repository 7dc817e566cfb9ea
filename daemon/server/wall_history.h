/* Keeps a low-rate wall profile of chosen units and processes in the history. */
#pragma once

#include "ember/feed.h"
#include "profile/select.h"

struct wall_settings {
	struct text_list units;
	struct pattern comm;
	int64_t frequency;
};

extern const struct option_group wall_options; /* The [wall] section of the config. */

/* Zeroed, it is off. */
struct wall_history {
	enum {
		WALL_OFF,
		WALL_STARTING,
		WALL_RUNNING,
		WALL_STOPPING
	} state;
	bool is_outdated; /* The settings have changed since it started. */
	struct span covered; /* The latest span without a gap or a step of the clock. */
};

struct server;

/* Call once the collector can be reached, and whenever the settings change. */
void wall_history_configure(struct server *server);

/* What the collector says of STREAM_WALL_HISTORY. `refusal` is NULL for a stream that ran. */
void wall_history_take_started(struct server *server);
void wall_history_take_rows(struct server *server, struct profile *batch); /* Changes its rows. */
void wall_history_take_ended(struct server *server, const struct error *refusal);
