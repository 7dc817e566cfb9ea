#include "report/summary.h"

#include "base/units.h"
#include "profile/exact_totals.h"

/* An earlier time is not a date: it counts from a boot, as in `perf script`. */
#define EARLIEST_DATE (10 * 365 * DAY)

/* Rounded down, so that 100.0% means all. */
static double share(double part, double rest)
{
	return floor(1000 * part / (part + rest)) / 10;
}

static bool has_exact_count(const struct profile *profile)
{
	return profile_types[profile->info.type].has_bins && profile_sum_totals(profile).calls;
}

/* A page fault sample from perf stands for `period` faults, so faults are counted by weight. */
static double event_count(const struct profile *profile, const struct quality *quality)
{
	if (has_exact_count(profile))
		return profile_sum_totals(profile).calls;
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
	/* Counts of events are estimated from samples, except those of new tasks. */
	if (profile_types[profile->info.type].event && profile->info.type != PROFILE_SPAWN &&
	    !has_exact_count(profile) && quality.samples > 0)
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

/* GAP_CLASS_NONE takes all classes. Reasons that have one name are summed. */
static json_t *reasons(const double counts[GAP_LIMIT], enum gap_class class)
{
	json_t *object = json_object();

	for (int gap = 0; gap < GAP_LIMIT; gap++) {
		if (counts[gap] == 0 || (class != GAP_CLASS_NONE && gap_class(gap) != class))
			continue;
		double earlier = json_number_value(json_object_get(object, gap_name(gap)));
		json_set_count(object, gap_name(gap), earlier + counts[gap]);
	}
	return object;
}

void quality_to_json(const struct quality *quality, json_t *object)
{
	json_set_count(object, "samples", quality->samples);
	json_set_count(object, "samples_lost", quality->lost);
	json_set_count(object, "samples_lost_host_wide", quality->lost_host_wide);
	json_set_count(object, "stacks_complete", quality->complete);
	json_set_count(object, "stacks_truncated", quality->truncated);
	json_set_count(object, "frames_named", quality->frames_named);
	json_set_count(object, "frames_unnamed", quality->frames_unnamed);
	json_set_count(object, "samples_missing_frames", quality->missing);
	json_object_set_new(object, "lost_reasons", reasons(quality->by_gap, GAP_CLASS_LOST));
	json_object_set_new(object, "truncated_reasons", reasons(quality->by_gap, GAP_CLASS_CUT));
	json_object_set_new(object, "unnamed_reasons", reasons(quality->by_gap, GAP_CLASS_UNNAMED));
	json_object_set_new(object, "missing_reasons",
	                    reasons(quality->missing_by_gap, GAP_CLASS_NONE));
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
