#include "report/quality_json.h"

#include <math.h>

static void set_count(json_t *object, const char *name, double count)
{
	json_object_set_new(object, name, json_integer(llround(count)));
}

static json_t *reasons(const struct quality *quality, enum gap_class class)
{
	json_t *object = json_object();

	for (int gap = 0; gap < GAP_LIMIT; gap++)
		if (gap_class(gap) == class && quality->by_gap[gap] != 0)
			set_count(object, gap_name(gap), quality->by_gap[gap]);
	return object;
}

static json_t *missing_reasons(const struct quality *quality)
{
	json_t *object = json_object();

	for (int gap = 0; gap < GAP_LIMIT; gap++)
		if (quality->missing_by_gap[gap] != 0)
			set_count(object, gap_name(gap),
			          quality->missing_by_gap[gap] + json_number_value(json_object_get(
									 object, gap_name(gap))));
	return object;
}

void quality_to_json(const struct quality *quality, json_t *object)
{
	set_count(object, "samples", quality->samples);
	set_count(object, "samples_lost", quality->lost);
	set_count(object, "samples_lost_host_wide", quality->lost_host_wide);
	set_count(object, "stacks_complete", quality->complete);
	set_count(object, "stacks_truncated", quality->truncated);
	set_count(object, "frames_named", quality->frames_named);
	set_count(object, "frames_unnamed", quality->frames_unnamed);
	set_count(object, "samples_missing_frames", quality->missing);
	json_object_set_new(object, "lost_reasons", reasons(quality, GAP_CLASS_LOST));
	json_object_set_new(object, "truncated_reasons", reasons(quality, GAP_CLASS_CUT));
	json_object_set_new(object, "unnamed_reasons", reasons(quality, GAP_CLASS_UNNAMED));
	json_object_set_new(object, "missing_reasons", missing_reasons(quality));
}
