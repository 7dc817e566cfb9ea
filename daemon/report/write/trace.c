/*
 * Chrome's trace events, for Perfetto and chrome://tracing. Each thread is a track. Its outermost
 * slices are its states, and those within them its stacks.
 */
#include <inttypes.h>

#include "base/json.h"
#include "profile/quality.h"
#include "profile/range.h"
#include "profile/row_labels.h"
#include "report/report.h"
#include "report/summary.h"
#include "report/write/slices.h"

/* What is open on the current track. */
struct track {
	const struct profile *profile;
	FILE *out;
	int64_t origin;
	char **names; /* The profile's strings as JSON, once needed. */
	uint32_t pid, tid;
	int64_t time;
	const struct row *labelled; /* The row whose labels the open state shows. */
	const char *state; /* NULL if nothing is open. */
	struct stack stack;
	bool has_waker;
};

int check_trace(const struct profile *profile, struct error *error)
{
	if (profile->info.resolution > MILLISECOND ||
	    profile->info.dropped_labels & 1U << LABEL_TID)
		return fail(
			error, -ERANGE,
			"a trace needs exact times and thread ids, and these samples were rolled "
			"up: ask for a later or shorter range, or raise exact_age in [history]");
	for (size_t i = 0; i < profile->rows.count; i++)
		if (profile->rows.items[i].time == 0)
			return fail(error, -EINVAL,
			            "a trace needs the time of each sample, and this profile has "
			            "none: start from a dump, a capture or an .ember file");
	return 0;
}

static const char *quoted(struct track *track, uint32_t string)
{
	if (!track->names[string]) {
		json_auto_t *text = json_string(profile_string(track->profile, string));
		track->names[string] = json_dumps(text, JSON_ENCODE_ANY);
	}
	return track->names[string] ?: "\"\"";
}

/* Leaves the object open. Times count from the first sample, so that a double holds them. */
static void begin_event(const struct track *track, char phase, int64_t time)
{
	fprintf(track->out, ",\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":%" PRId64, phase,
	        track->pid, track->tid, (time - track->origin) / MICROSECOND);
}

static void close_frames(struct track *track, size_t kept)
{
	for (; track->stack.depth > kept; track->stack.depth--) {
		begin_event(track, 'E', track->time);
		fputc('}', track->out);
	}
}

static void close_state(struct track *track)
{
	close_frames(track, 0);
	if (!TAKE(track->state))
		return;
	begin_event(track, 'E', track->time);
	fputc('}', track->out);
}

static uint32_t name_at(const struct profile *profile, struct stack stack, size_t depth)
{
	return profile_frame(profile, stack.frames[depth])->name;
}

/* Also closes the braces of "args" and of the event. */
static void put_stack_argument(struct track *track, struct stack stack, const char *key,
                               bool is_reversed)
{
	fprintf(track->out, "\"%s\":[", key);
	for (size_t i = 0; i < stack.depth; i++)
		fprintf(track->out, "%s%s", i ? "," : "",
		        quoted(track, name_at(track->profile, stack,
		                              is_reversed ? stack.depth - 1 - i : i)));
	fputs("]}}", track->out);
}

static void open_state(struct track *track, const char *state, const struct row *row,
                       struct stack waker)
{
	AUTO_KEY_VALUES struct key_value_list labels = row_labels(track->profile, row);

	begin_event(track, 'B', track->time);
	fprintf(track->out, ",\"cat\":\"state\",\"name\":\"%s\"", track->state = state);
	track->labelled = row;
	for (size_t i = 0; i < labels.count; i++) {
		json_auto_t *pair = json_pack("{s:s}", labels.items[i].key, labels.items[i].value);
		fputs(i ? "," : ",\"args\":{", track->out);
		json_dumpf(pair, track->out, JSON_COMPACT | JSON_EMBED);
	}
	if (!waker.depth) {
		fputs(labels.count ? "}}" : "}", track->out);
		return;
	}
	fprintf(track->out, ",%s\"woken_by\":%s,", labels.count ? "" : "\"args\":{",
	        quoted(track, name_at(track->profile, waker, --waker.depth)));
	put_stack_argument(track, waker, "waker_stack", true);
}

static bool has_other_labels(const struct track *track, const struct row *row)
{
	const struct profile *profile = track->profile;

	return !text_equal(row_custom_labels(profile, row),
	                   row_custom_labels(profile, track->labelled)) ||
	       !text_equal(profile_attributes(profile, row),
	                   profile_attributes(profile, track->labelled));
}

static void put_slice(struct track *track, const struct slice *slice)
{
	const struct profile *profile = track->profile;
	struct stack whole = profile_stack(profile, slice->row->stack);
	struct stack own = {whole.frames, own_depth(profile, whole)};
	struct stack waker = {whole.frames + own.depth + 1,
	                      own.depth < whole.depth ? whole.depth - own.depth - 1 : 0};
	const char *state = slice_state(profile, slice);
	size_t shared = 0;

	/* A sample is widened to a span, so slices can overlap, or leave a tiny gap to bridge. */
	if (slice->time.end <= track->time)
		return;
	if (slice->time.start - track->time > MAX(profile->info.period / 2, MILLISECOND)) {
		close_state(track);
		track->time = slice->time.start;
	}
	if (track->state != state || waker.depth || track->has_waker ||
	    has_other_labels(track, slice->row)) {
		close_state(track);
		open_state(track, state, slice->row, waker);
	}
	while (shared < MIN(own.depth, track->stack.depth) &&
	       name_at(profile, own, shared) == name_at(profile, track->stack, shared))
		shared++;
	close_frames(track, shared);
	for (size_t i = shared; i < own.depth; i++) {
		begin_event(track, 'B', track->time);
		fprintf(track->out, ",\"name\":%s}", quoted(track, name_at(profile, own, i)));
	}
	track->stack = own;
	track->has_waker = waker.depth;
	track->time = slice->time.end;
}

/* An instant, such as a crash. The leaf frame is its name. */
static void put_instant(struct track *track, const struct row *row)
{
	struct stack stack = profile_stack(track->profile, row->stack);

	begin_event(track, 'i', row->time);
	fprintf(track->out, ",\"s\":\"t\",\"cat\":\"event\",\"name\":%s,\"args\":{",
	        quoted(track, stack.depth ? name_at(track->profile, stack, --stack.depth) : 0));
	put_stack_argument(track, stack, "stack", false);
}

static void begin_track(struct track *track, const struct slice *slice)
{
	const uint32_t *labels = profile_labels(track->profile, slice->row->labels)->value;
	bool is_new_process = track->pid != slice->pid;

	close_state(track);
	track->pid = slice->pid;
	track->tid = slice->tid;
	track->time = 0;
	for (int is_thread = !is_new_process; is_thread < 2; is_thread++) {
		begin_event(track, 'M', track->origin);
		fprintf(track->out, ",\"name\":\"%s_name\",\"args\":{\"name\":%s}}",
		        is_thread ? "thread" : "process",
		        quoted(track,
		               (is_thread ? labels[LABEL_THREAD] : 0) ?: labels[LABEL_COMM]));
	}
}

void write_trace(const struct report *report, FILE *out)
{
	const struct profile *profile = report->profile;
	size_t count;
	AUTO_FREE struct slice *slices = slices_of(profile, &count);
	AUTO_FREE char **names = allocate(profile->strings.count, sizeof(*names));
	struct track track = {profile, out, INT64_MAX, names};

	for (size_t i = 0; i < count; i++)
		track.origin = MIN(track.origin, slices[i].time.start);
	track.origin = count ? track.origin / MILLISECOND * MILLISECOND : 0;

	json_auto_t *about =
		json_pack("{s:o,s:s,s:o}", "start", json_time(track.origin), "quality",
	                  summary_line(report->whole).text, "notes", summary_notes(report->whole));
	fputs("{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,\"name\":\"process_"
	      "sort_index\",\"args\":{\"sort_index\":0}}",
	      out);
	for (const struct slice *slice = slices; slice < slices + count && !ferror(out); slice++) {
		if (slice->pid != track.pid || slice->tid != track.tid)
			begin_track(&track, slice);
		if (span_is_empty(slice->time))
			put_instant(&track, slice->row);
		else
			put_slice(&track, slice);
	}
	close_state(&track);
	fputs("],\n\"otherData\":", out);
	json_dumpf(about, out, JSON_COMPACT | JSON_REAL_PRECISION(15));
	fputs("}\n", out);
	for (uint32_t id = 0; id < profile->strings.count; id++)
		free(names[id]);
}
