#include "coverage.h"

#include <string.h>

#define MAX_GAPS_LISTED 5
/* The last moments may be missing only because two hosts' clocks differ. */
#define CLOCK_DIFFERENCE SECOND

int resolve_range_argument(const struct invocation *call, struct range_request *request,
                           struct span *ret, struct error *error)
{
	if (call->arguments.operands.count)
		TRY(option_set(option_find(&range_options, "range"), request,
		               call->arguments.operands.items[0], error));
	return range_resolve(request, wall_now(), ret, error);
}

static void say_gaps(const struct invocation *call, const char *host, const struct profile *profile)
{
	int64_t now = wall_now();
	AUTO_SPAN_LIST struct span_list gaps = profile_gaps(profile, now);
	size_t count = profile->covered.count;

	if (count == 0) {
		if (gaps.count > 0)
			say(call,
			    "%shistory has nothing for this range: the daemon was not running, or "
			    "the samples have expired; status shows what is held",
			    host);
		return;
	}
	if (gaps.count > 0 && gaps.items[gaps.count - 1].start > now - CLOCK_DIFFERENCE &&
	    gaps.items[gaps.count - 1].start == profile->covered.items[count - 1].end)
		gaps.count--;

	struct span covered = {profile->covered.items[0].start,
	                       profile->covered.items[count - 1].end};
	bool has_open_end = gaps.count > 0 && (gaps.items[0].end <= covered.start ||
	                                       gaps.items[gaps.count - 1].start >= covered.end);
	bool is_rounded = profile->info.resolution > MILLISECOND &&
	                  memcmp(&covered, &profile->info.asked, sizeof(covered)) != 0;
	if (has_open_end || is_rounded)
		say(call, "%sthe answer covers %s", host, format_span(covered).text);
	for (size_t i = 0; i < MIN(gaps.count, MAX_GAPS_LISTED); i++)
		say(call, "%sno samples from %s: the daemon was not running%s", host,
		    format_span(gaps.items[i]).text,
		    gaps.items[i].end <= covered.start ? ", or they have expired" : "");
	if (gaps.count > MAX_GAPS_LISTED)
		say(call, "%sand %zu more gaps: timeline shows them", host,
		    gaps.count - MAX_GAPS_LISTED);
}

void say_coverage(const struct invocation *call)
{
	for (size_t i = 0; i < call->client.hosts.count; i++) {
		const struct host *host = &call->client.hosts.items[i];
		AUTO_FREE char *prefix =
			call->client.several ? format_text("%s: ", host->name) : NULL;
		if (host->profile)
			say_gaps(call, prefix ?: "", host->profile);
	}
}
