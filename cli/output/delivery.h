/* Writing a profile for the user: the output, the quality line, and the --summary file. */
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
 * Chooses the format, with `fallback` as the default, and checks that the output can be written.
 * Call it before anything slow, so that the command fails early.
 */
int delivery_prepare(struct delivery *delivery, const char *fallback, struct error *error);

/* Whether each host is to have a file of its own, and that file's path, to be freed. */
bool delivery_is_split(const struct delivery *delivery);
char *delivery_path_for_host(const struct delivery *delivery, const char *host);

/* Tells the daemon which details the output needs, so that it can sum rows over the others. */
void delivery_shape_request(const struct delivery *delivery, struct request *request);

/* Writes a profile that is already in memory. Returns the exit status. */
int deliver(const struct invocation *call, const struct delivery *delivery,
            const struct profile *profile, struct error *error);

/*
 * Writes the hosts' profiles, merged or one for each {host}. `fetched` is what the client's call
 * returned: a failure is passed on once the summary has recorded it. Returns the exit status.
 */
int deliver_from_hosts(struct invocation *call, const struct delivery *delivery, int fetched,
                       struct error *error);

/*
 * The last step of both calls above, for a command that does its own writing: writes the summary,
 * and reports an empty result. `shown` is what output_write returned. Returns the exit status.
 */
int delivery_conclude(const struct invocation *call, const struct delivery *delivery,
                      struct summary *summary, int shown, struct error *error);
