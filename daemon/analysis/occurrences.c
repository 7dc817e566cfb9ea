#include "analysis/occurrences.h"

#include "profile/quality.h"
#include "profile/range.h"
#include "report/labels.h"
#include "report/summary.h"

/* Enough to tell where in a program a thread was, on one line. */
#define CALLERS_NAMED 3

static const char *name_of(const struct profile *profile, uint32_t frame)
{
	return profile_string(profile, profile_frame(profile, frame)->name);
}

static json_t *describe_place(struct own_frames *own, struct stack stack)
{
	struct plumbing cut = find_plumbing(own, stack);
	json_t *names = json_array();

	if (cut.end < stack.depth)
		json_array_append_new(
			names, json_string(name_of(own->profile, stack.frames[stack.depth - 1])));
	for (size_t i = cut.start; i-- > 0 && json_array_size(names) < CALLERS_NAMED;)
		if (i + 1 == cut.start ||
		    (frame_is_own(own, stack.frames[i]) &&
		     !frame_is_unnamed(profile_frame(own->profile, stack.frames[i]))))
			json_array_append_new(names,
			                      json_string(name_of(own->profile, stack.frames[i])));
	return names;
}

json_t *describe_occurrence(struct own_frames *own, int64_t time, uint32_t label_set,
                            struct stack stack)
{
	static const enum label if_any[] = {LABEL_UNIT, LABEL_CONTAINER, LABEL_CONTAINER_NAME,
	                                    LABEL_POD_NAME, LABEL_NAMESPACE};
	const struct profile *profile = own->profile;
	const uint32_t *labels = profile_labels(profile, label_set)->value;
	json_t *object =
		json_pack("{s:o,s:I,s:I,s:s,s:s}", "time", json_time(time), "pid",
	                  (json_int_t)labels[LABEL_PID], "tid", (json_int_t)labels[LABEL_TID],
	                  "comm", profile_string(profile, labels[LABEL_COMM]), "thread",
	                  profile_string(profile, labels[LABEL_THREAD]));
	json_t *names = json_array();

	for (size_t i = 0; i < ARRAY_LENGTH(if_any); i++)
		if (labels[if_any[i]])
			json_object_set_new(
				object, label_names[if_any[i]],
				json_string(profile_string(profile, labels[if_any[i]])));
	for (size_t i = 0; i < stack.depth; i++)
		json_array_append_new(names, json_string(name_of(profile, stack.frames[i])));
	json_object_set_new(object, "where", describe_place(own, stack));
	json_object_set_new(object, "stack", names);
	return object;
}

static double count_missed(const struct profile *profile)
{
	double missed = 0;

	for (const struct row *row = profile->rows.items; row < VECTOR_END(profile->rows); row++)
		if (stack_is_lost(profile, row->stack) &&
		    span_holds(profile->info.asked, row->time))
			missed += row->count;
	for (size_t i = 0; i < profile->losses.count; i++)
		if (span_holds(profile->info.asked, profile->losses.items[i].time))
			missed += profile->losses.items[i].count;
	return missed;
}

json_t *describe_occurrences(struct profile *profile, const char *key, json_t *list, size_t found)
{
	AUTO_SPAN_LIST struct span_list gaps = profile_gaps(profile, wall_now() - SECOND);
	double missed = count_missed(profile);

	if (missed > 0)
		profile_format_note(profile,
		                    "%s %s on the host came too fast to be kept one by one",
		                    format_count(missed).text, key);
	if (gaps.count > 0)
		profile_format_note(profile, "no %s were recorded in %s%s: see emberctl status",
		                    key, format_span(gaps.items[0]).text,
		                    gaps.count > 1 ? ", and in later gaps" : "");
	return json_pack(
		"{s:o,s:o,s:o,s:I,s:I,s:o,s:o}", "from", json_time(profile->info.asked.start), "to",
		json_time(profile->info.asked.end), "recorded_seconds",
		json_seconds(profile_duration(profile)), "found", (json_int_t)found,
		"missed_host_wide", (json_int_t)missed, "notes", summary_notes(profile), key, list);
}
