#include "report/write/slices.h"

#include <math.h>

#include "base/text.h"
#include "profile/waits.h"

/* A row's time is the end of its slice in a capture, but the middle in the history. */
static struct span time_of(const struct profile *profile, const struct row *row)
{
	int64_t length = profile->info.unit == WEIGHT_NANOSECONDS
	                         ? (int64_t)fmin(fmax(row->weight, 0), (double)row->time)
	                         : 0;
	int64_t start = row->time - (profile->info.resolution ? length / 2 : length);

	return (struct span){start, start + MIN(length, INT64_MAX - start)};
}

static int by_thread_and_time(const void *left, const void *right)
{
	const struct slice *one = left, *other = right;

	return COMPARE(one->pid, other->pid) ?: COMPARE(one->tid, other->tid) ?: COMPARE(one->time.end, other->time.end);
}

struct slice *slices_of(const struct profile *profile, size_t *ret_count)
{
	struct slice *slices = allocate(profile->rows.count + 1, sizeof(*slices));
	size_t count = 0;

	for (const struct row *row = profile->rows.items;
	     row < profile->rows.items + profile->rows.count; row++) {
		const uint32_t *labels = profile_labels(profile, row->labels)->value;
		if (labels[LABEL_PID])
			slices[count++] = (struct slice){labels[LABEL_PID],
			                                 labels[LABEL_TID] ?: labels[LABEL_PID],
			                                 time_of(profile, row), row};
	}
	sort_array(slices, count, sizeof(*slices), by_thread_and_time);
	*ret_count = count;
	return slices;
}

const char *slice_state(const struct profile *profile, const struct slice *slice)
{
	enum thread_state state =
		labels_state(profile, profile_labels(profile, slice->row->labels));

	return state > STATE_KERNEL                   ? thread_state_names[state]
	       : profile->info.type == PROFILE_OFFCPU ? "waiting"
	                                              : "running";
}

static bool starts_waker(const struct profile *profile, const struct frame *frame)
{
	return frame->kind == FRAME_MARKER &&
	       text_equal(profile_string(profile, frame->name), "--");
}

size_t own_depth(const struct profile *profile, struct stack stack)
{
	size_t depth = 0;

	while (depth < stack.depth &&
	       !starts_waker(profile, profile_frame(profile, stack.frames[depth])))
		depth++;
	return depth;
}
