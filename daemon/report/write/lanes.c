/*
 * What the viewer draws threads from. It holds the slices of a trace, but lists each stack once,
 * and is bounded by what a screen can show. docs/http.md describes the JSON.
 */
#include <inttypes.h>

#include "base/json.h"
#include "profile/range.h"
#include "report/labels.h"
#include "report/report.h"
#include "report/summary.h"
#include "report/write/slices.h"

#define MOST_COLUMNS 4000
#define FEWEST_COLUMNS 100
#define MOST_SLICES 400000
#define JSON_FLAGS (JSON_COMPACT | JSON_EMBED | JSON_REAL_PRECISION(15))

struct lanes {
	const struct profile *profile;
	struct span whole;
	int64_t column;
	struct intern stacks, names; /* The profile's ids of those that are used. */
	FILE *out;
};

static bool is_same_thread(const struct slice *one, const struct slice *other)
{
	return one->pid == other->pid && one->tid == other->tid;
}

static int64_t length_of(struct span span)
{
	return span.end - span.start;
}

static void put_slice(struct lanes *lanes, const struct slice *slice, struct span time,
                      bool is_first)
{
	fprintf(lanes->out, "%s[%" PRId64 ",%" PRId64 ",\"%s\",%u]", is_first ? "" : ",",
	        (time.start - lanes->whole.start) / MICROSECOND, length_of(time) / MICROSECOND,
	        slice_state(lanes->profile, slice),
	        intern_add(&lanes->stacks, &slice->row->stack, sizeof(uint32_t)));
}

/* Of the slices that end in one screen column, only the longest is written. */
static void put_lane(struct lanes *lanes, const struct slice *first, const struct slice *end)
{
	const struct profile *profile = lanes->profile;
	const uint32_t *labels = profile_labels(profile, end[-1].row->labels)->value;
	json_auto_t *head = json_pack(
		"{s:I,s:I,s:s,s:s}", "pid", (json_int_t)first->pid, "tid", (json_int_t)first->tid,
		"comm", profile_string(profile, labels[LABEL_COMM]), "thread",
		profile_string(profile, labels[LABEL_THREAD] ?: labels[LABEL_COMM]));
	struct span rest = lanes->whole;

	json_dumpf(head, lanes->out, JSON_FLAGS);
	fputs(",\"slices\":[", lanes->out);
	for (const struct slice *next = first; next < end;) {
		const struct slice *longest = next;
		int64_t column = next->time.end / lanes->column;
		for (; next < end && next->time.end / lanes->column == column; next++)
			if (length_of(next->time) > length_of(longest->time))
				longest = next;

		/* A sample is widened to a span, so slices can overlap: clip this one. */
		struct span time = span_intersection(longest->time, rest);
		if (span_is_empty(time))
			continue;
		put_slice(lanes, longest, time, rest.start == lanes->whole.start);
		rest.start = time.end;
	}
	fputc(']', lanes->out);
}

static void put_stacks(struct lanes *lanes)
{
	const struct profile *profile = lanes->profile;

	fputs(",\"stacks\":[", lanes->out);
	for (uint32_t id = 0; id < lanes->stacks.count; id++) {
		struct stack stack =
			profile_stack(profile, *(const uint32_t *)intern_key(&lanes->stacks, id));
		fputs(id ? ",[" : "[", lanes->out);
		for (size_t i = 0, depth = own_depth(profile, stack); i < depth; i++)
			fprintf(lanes->out, "%s%u", i ? "," : "",
			        intern_add(&lanes->names,
			                   &profile_frame(profile, stack.frames[i])->name,
			                   sizeof(uint32_t)));
		fputc(']', lanes->out);
	}
	fputs("],\"names\":[", lanes->out);
	for (uint32_t id = 0; id < lanes->names.count; id++) {
		json_auto_t *name = json_string(
			profile_string(profile, *(const uint32_t *)intern_key(&lanes->names, id)));
		fputs(id ? "," : "", lanes->out);
		json_dumpf(name, lanes->out, JSON_ENCODE_ANY);
	}
	fputc(']', lanes->out);
}

static void write_lanes(const struct report *report, FILE *out)
{
	struct lanes lanes = {report->profile, summary_span(report->whole), .out = out};
	bool has_range = !span_is_empty(lanes.whole);
	size_t count, threads = 0;
	AUTO_FREE struct slice *slices = slices_of(lanes.profile, &count);

	for (size_t i = 0; i < count; i++) {
		threads += !i || !is_same_thread(&slices[i - 1], &slices[i]);
		lanes.whole = has_range ? lanes.whole : span_union(lanes.whole, slices[i].time);
	}
	int64_t columns = MAX(MIN(MOST_SLICES / MAX(threads, 1), MOST_COLUMNS), FEWEST_COLUMNS);
	lanes.column = MAX(length_of(lanes.whole) / columns, 1);

	json_auto_t *head =
		json_pack("{s:o,s:o,s:o}", "from", json_time(lanes.whole.start), "to",
	                  json_time(lanes.whole.end), "notes", summary_notes(report->whole));
	fputc('{', out);
	json_dumpf(head, out, JSON_FLAGS);
	fputs(",\"threads\":[", out);
	for (size_t first = 0, end = 0; first < count && !ferror(out); first = end) {
		while (end < count && is_same_thread(&slices[first], &slices[end]))
			end++;
		fputs(first ? ",{" : "{", out);
		put_lane(&lanes, slices + first, slices + end);
		fputc('}', out);
	}
	fputc(']', out);
	put_stacks(&lanes);
	fputs("}\n", out);
	intern_deinit(&lanes.stacks);
	intern_deinit(&lanes.names);
}

const struct format lanes_format = {
	"trace",
	.content_type = "application/json",
	.needs_times = true,
	.labels = LABEL_BIT(LABEL_COMM) | LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_TID) |
                  LABEL_BIT(LABEL_THREAD) | LABEL_BIT(LABEL_STATE),
	.check = check_trace,
	.write = write_lanes,
};
