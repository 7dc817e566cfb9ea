#include "report/summary.h"

#include <math.h>

#include "base/clock.h"
#include "base/units.h"
#include "report/quality_json.h"

/* Earlier times count from a boot, as those of `perf script` do. */
#define EARLIEST_DATE (10 * 365 * DAY)

/* Rounded down, so that 100.0% means all. */
static double share(double part, double rest)
{
	return floor(1000 * part / (part + rest)) / 10;
}

/* One of perf's samples of page faults stands for as many as its period. */
static double event_count(const struct profile *profile, const struct quality *quality)
{
	if (profile->info.type != PROFILE_FAULTS)
		return quality->samples;

	double faults = 0;
	for (size_t i = 0; i < profile->rows.count; i++)
		if (!stack_is_lost(profile, profile->rows.items[i].stack))
			faults += profile->rows.items[i].weight;
	return faults;
}

struct summary_line summary_line(const struct profile *profile)
{
	struct summary_line line = {0};
	struct quality quality = {0};
	AUTO(fclose) FILE *out = fmemopen(line.text, sizeof(line.text) - 1, "w");

	quality_add(&quality, profile);
	setbuf(out, NULL);
	/* All but new tasks are estimated from samples. */
	if (profile_types[profile->info.type].event && profile->info.type != PROFILE_SPAWN &&
	    quality.samples > 0)
		fputs("about ", out);
	double events = event_count(profile, &quality);
	fprintf(out, "%s %s%s", format_count(events).text,
	        profile_types[profile->info.type].event ?: "sample", events == 1 ? "" : "s");
	if (profile_duration(profile) > 0)
		fprintf(out, " in %.1f s", (double)profile_duration(profile) / SECOND);
	if (!profile->info.foreign && quality.complete + quality.truncated > 0)
		fprintf(out, ", %.1f%% complete stacks",
		        share(quality.complete, quality.truncated));
	if (quality.frames_named + quality.frames_unnamed > 0)
		fprintf(out, ", %.1f%% named frames",
		        share(quality.frames_named, quality.frames_unnamed));
	if (!profile->info.foreign || quality.lost > 0)
		fprintf(out, ", %s lost", format_count(quality.lost).text);
	if (quality.lost_host_wide == quality.lost && quality.lost > 0)
		fputs(" host-wide", out);
	else if (quality.lost_host_wide > 0)
		fprintf(out, " (%s host-wide)", format_count(quality.lost_host_wide).text);
	if (quality.missing > 0)
		fprintf(out, ", %.1f%% lack their runtime's frames",
		        100 - share(MAX(quality.samples - quality.missing, 0), quality.missing));
	if (profile->info.is_damaged)
		fputs(", from damaged history", out);
	return line;
}

struct span summary_span(const struct profile *profile)
{
	struct span span = profile->info.asked;

	if (span.end <= span.start && profile->covered.count > 0)
		span = (struct span){profile->covered.items[0].start,
		                     profile->covered.items[profile->covered.count - 1].end};
	return span.start >= EARLIEST_DATE && span.end > span.start ? span : (struct span){0};
}

json_t *summary_json(const struct profile *profile)
{
	struct quality quality = {0};
	json_t *object = json_object();

	quality_add(&quality, profile);
	quality_to_json(&quality, object);
	if (profile->info.foreign)
		json_object_set_new(object, "stacks_complete", json_null());
	return object;
}

json_t *summary_notes(const struct profile *profile)
{
	json_t *notes = json_array();

	for (size_t i = 0; i < profile->notes.count; i++)
		json_array_append_new(
			notes, json_string(profile_string(profile, profile->notes.items[i])));
	return notes;
}
