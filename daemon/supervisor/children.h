/* Starting the collector and the server, each with only the rights that it needs. */
#pragma once

#include "collector/collector.h"
#include "server/server.h"
#include "supervisor/confine.h"

/* As fork(), but names the child, which ignores SIGINT, SIGTERM and SIGHUP. -errno on failure. */
pid_t child_fork(const char *name, struct error *error);

/* The collector's socket ends. `feed` leads to the server, the rest to the supervisor. */
struct collector_sockets {
	int feed, settings, probes, events;
};

/* These return the child's id. A child that fails logs why, and exits with 1 or 2. */
pid_t collector_start(const struct collector_settings *settings, const struct account *account,
                      struct collector_sockets sockets, struct error *error);
pid_t server_start(struct server_start *start, const struct account *account, pid_t collector,
                   struct error *error);
