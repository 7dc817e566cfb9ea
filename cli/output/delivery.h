/* Handing a profile to the user: the output, the line on quality, and the summary. */
#pragma once

#include "command.h"
#include "output/summary_file.h"
#include "report/output.h"

struct delivery {
	char *path;
	char *summary_path;
	bool fail_empty;
	struct output_options output;
};

extern const struct option_group delivery_options_group;

/* All OUTPUT options, for a command's list of groups. */
/* clang-format off */
#define DELIVERY_OPTIONS(type, member) \
	{&delivery_options_group, offsetof(type, member)}, \
	{&output_options_group, offsetof(type, member.output)}, \
	{&output_local_options_group, offsetof(type, member.output)}
/* clang-format on */

/*
 * Chooses the format, with `fallback` as the default, and refuses what could not be written. Call
 * it before any wait.
 */
int delivery_prepare(struct delivery *delivery, const char *fallback, struct error *error);

/* Whether each host is to have a file of its own, and that file's path, to be freed. */
bool delivery_is_split(const struct delivery *delivery);
char *delivery_path_for_host(const struct delivery *delivery, const char *host);

/* Tells the daemon what the output needs, so that it can sum up the rest. */
void delivery_shape_request(const struct delivery *delivery, struct request *request);

/* Writes a profile that is at hand. Returns the exit status. */
int deliver(const struct invocation *call, const struct delivery *delivery,
            const struct profile *profile, struct error *error);

/*
 * Writes the hosts' profiles, merged or one for each {host}. `fetched` is what the client's call
 * returned: a failure is passed on once the summary has recorded it. Returns the exit status.
 */
int deliver_from_hosts(struct invocation *call, const struct delivery *delivery, int fetched,
                       struct error *error);

/*
 * The end of both calls above, for a command that does its own writing: the summary, and the
 * message about an empty result. `shown` is what output_write returned. Returns the exit status.
 */
int delivery_conclude(const struct invocation *call, const struct delivery *delivery,
                      struct summary *summary, int shown, struct error *error);
