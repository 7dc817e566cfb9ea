#include "commands/coverage.h"

#include "base/shell.h"
#include "output/json_fields.h"

#define MAX_GAPS_LISTED 5
/* A gap in the last second is not reported: it may only be clock skew between the hosts. */
#define CLOCK_DIFFERENCE SECOND

int request_add_history(struct request *request, const struct invocation *call,
                        struct history_request *asked, const struct option_group *more,
                        struct error *error)
{
	if (call->arguments.operands.count)
		TRY(option_set(option_find(&range_options, "range"), &asked->range,
		               call->arguments.operands.items[0], error));
	TRY(history_request_resolve(asked, wall_now(), error));
	request_add_span(request, asked->span);
	request_forward(request, call, more);
	return 0;
}

void request_leave_out_idle(struct request *request, enum profile_type type,
                            const struct output_options *output)
{
	if (type == PROFILE_OFFCPU && !(output_labels(output) & 1U << LABEL_STATE))
		request_add(request, "without-idle", "true");
}

static const char *cause_of_gaps(const struct profile *profile)
{
	if (profile->info.is_damaged)
		return "history is damaged (see the note), or nothing was sampled";
	return profile->info.type == PROFILE_CPU
	               ? "the daemon was not running"
	               : "that part of the recorder was off or the daemon was not running";
}

static void say_gaps(const struct invocation *call, const char *host, const struct profile *profile)
{
	int64_t now = wall_now();
	AUTO_SPAN_LIST struct span_list gaps = profile_gaps(profile, now);
	size_t count = profile->covered.count;
	enum profile_type type = profile->info.type;

	if (count == 0) {
		if (type != PROFILE_CPU && type != PROFILE_RSS && !profile_type_has_waits(type))
			say(call,
			    "%shistory keeps only cpu, offcpu, lock, wall and rss: use emberctl "
			    "capture --type %s",
			    host, profile_types[type].name);
		else if (gaps.count > 0)
			say(call,
			    "%shistory has nothing for this range: %s, or the samples have "
			    "expired; status shows what is held",
			    host, cause_of_gaps(profile));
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
		say(call, "%sno samples from %s: %s%s", host, format_span(gaps.items[i]).text,
		    cause_of_gaps(profile),
		    gaps.items[i].end <= covered.start ? ", or they have expired" : "");
	if (gaps.count > MAX_GAPS_LISTED)
		say(call, "%sand %zu more gaps: timeline shows them", host,
		    gaps.count - MAX_GAPS_LISTED);
}

void repeat_option(struct buffer *line, const struct given_option *given)
{
	AUTO_FREE char *name = format_text(" --%s=", given->spec->name);

	buffer_append(line, name, strlen(name));
	shell_append(line, given->text);
}

void say_notes(const struct invocation *call)
{
	for (size_t i = 0; i < call->client.hosts.count; i++) {
		const struct host *host = &call->client.hosts.items[i];
		json_t *notes = json_object_get(host->json, "notes");
		fflush(stdout);
		for (size_t j = 0; j < json_array_size(notes); j++)
			say(call, "%s%snote: %s", call->client.several ? host->name : "",
			    call->client.several ? ": " : "",
			    clean_text_of(json_array_get(notes, j)).text);
	}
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
