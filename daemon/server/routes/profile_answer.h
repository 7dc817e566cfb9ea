/* The last part of every route that answers with a profile. */
#pragma once

#include "report/output.h"
#include "server/route.h"

#define STALE_NOTE \
	"the collector is not answering, so the latest samples are missing: see the daemon's log"

struct answer_options {
	struct output_options output;
	bool sum_times, sum_threads, without_idle, with_events;
};

extern const struct option_group answer_options_group;

/* For a route's list of groups, where `member` of `owner` is a struct answer_options. */
/* clang-format off */
#define ANSWER_OPTIONS(owner, member) \
	{&output_options_group, offsetof(owner, member.output)}, \
	{&output_viewer_options_group, offsetof(owner, member.output)}, \
	{&answer_options_group, offsetof(owner, member)}
/* clang-format on */

/* Completes and checks the options before any wait. `format` names the default format. */
int answer_prepare(struct answer_options *options, const char *format, enum profile_type type,
                   struct error *error);
bool answer_sums_addresses(const struct exchange *exchange, const struct answer_options *options);
/* Adds STALE_NOTE to the exchange's profile if the collector did not flush in time. */
void answer_note_staleness(struct exchange *exchange);
/* Puts the line on quality in a header if history is damaged, or samples were lost host-wide. */
void answer_warn_of_gaps(struct exchange *exchange, const struct profile *profile);
/* Writes the exchange's profile as its answer. For a worker thread. */
int answer_with_profile(struct exchange *exchange, const struct answer_options *options,
                        struct error *error);
