#include "collector/streams.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/merge.h"
#include "sample/triggers/triggers.h"

/* A smaller change of the offset is taken for noise in reading the two clocks, not for a step. */
#define SMALLEST_STEP (2 * MILLISECOND)
/* These streams keep no sum of samples over budget: one of theirs may give no row, or several. */
#define UNSUMMED_STREAMS (1U << STREAM_GROWTH | 1U << STREAM_RESIDENT)

static int64_t measure_offset(void)
{
	for (;;) {
		int64_t before = monotonic_now();
		int64_t wall = wall_now();
		int64_t after = monotonic_now();
		if (after - before < SMALLEST_STEP / 4)
			return wall - (before + after) / 2;
	}
}

void streams_init(struct streams *streams)
{
	*streams = (struct streams){.offset = measure_offset()};
}

void stream_open(struct stream *stream, enum profile_type type, int64_t period, struct span time)
{
	stream->is_open = stream->is_sampling = true;
	stream->type = type;
	stream->period = period;
	stream->time = time;
	stream->covered_until = time.start;
}

void stream_close(struct stream *stream)
{
	free(stream->rows.items);
	free(stream->totals.items);
	live_allocations_deinit(&stream->live);
	free(stream->covered.items);
	while (stream->notes.count)
		free(stream->notes.items[--stream->notes.count]);
	free(stream->notes.items);
	*stream = (struct stream){0};
}

void stream_add_note(struct stream *stream, const char *text)
{
	for (size_t i = 0; i < stream->notes.count; i++)
		if (text_equal(stream->notes.items[i], text))
			return;
	VECTOR_PUSH(stream->notes, copy_text(text));
}

int64_t streams_wall_time(const struct streams *streams, int64_t monotonic)
{
	return monotonic +
	       (monotonic >= streams->offset_since ? streams->offset : streams->offset_before);
}

void streams_cover(struct streams *streams, int64_t horizon)
{
	for (struct stream *stream = streams->all; stream < streams->all + STREAM_COUNT; stream++) {
		int64_t until = MIN(horizon, stream->time.end);
		if (!stream->is_open || until <= stream->covered_until)
			continue;
		struct span span = {stream->covered_until + streams->offset,
		                    until + streams->offset};
		stream->covered_until = until;
		if (stream->covered.count &&
		    stream->covered.items[stream->covered.count - 1].end == span.start)
			stream->covered.items[stream->covered.count - 1].end = span.end;
		else
			VECTOR_PUSH(stream->covered, span);
	}
}

bool streams_follow_clock(struct streams *streams, int64_t horizon)
{
	int64_t offset = measure_offset();

	if (llabs(offset - streams->offset) < SMALLEST_STEP)
		return false;
	streams->offset_before = streams->offset;
	streams->offset = offset;
	streams->offset_since = horizon;
	return true;
}

#define FOR_EACH_BIT(index, mask)                                                        \
	for (uint32_t rest = (mask), index; rest && (index = __builtin_ctz(rest), true); \
	     rest &= rest - 1)

uint32_t streams_open_for(const struct streams *streams, const struct raw_sample *sample)
{
	uint32_t open = 0;

	FOR_EACH_BIT(index, sample->streams & ((1U << STREAM_COUNT) - 1)) {
		const struct stream *stream = &streams->all[index];
		if (stream->is_open && sample->time >= stream->time.start &&
		    (sample->time < stream->time.end || sample->is_pending))
			open |= 1U << index;
	}
	return open;
}

uint32_t streams_wanting_state(const struct streams *streams, const struct raw_sample *sample)
{
	uint32_t wanting = 0;

	FOR_EACH_BIT(index, streams_open_for(streams, sample)) {
		const struct stream *stream = &streams->all[index];
		const struct trigger_kind *kind = trigger_kind_of(stream->type);
		if (!kind || !kind->wants || kind->wants(stream->type, &stream->parameters, sample))
			wanting |= 1U << index;
	}
	return wanting;
}

static double weight_in(const struct stream *stream, const struct raw_sample *sample)
{
	return sample->weight || sample->count ? (double)sample->weight : (double)stream->period;
}

static double count_of(const struct raw_sample *sample)
{
	return sample->weight || sample->count ? sample->count : 1;
}

void streams_add(struct streams *streams, const struct raw_sample *sample, struct row row)
{
	FOR_EACH_BIT(index, streams_open_for(streams, sample) & ~RECORDER_STREAMS) {
		struct stream *stream = &streams->all[index];
		row.time = streams_wall_time(streams, MIN(sample->time, stream->time.end - 1));
		row.count = count_of(sample);
		row.weight = weight_in(stream, sample);
		if (sample->allocation_id)
			live_allocations_add(&stream->live, sample->allocation_id, row);
		else
			VECTOR_PUSH(stream->rows, row);
	}
}

void streams_add_total(struct streams *streams, const struct raw_sample *sample, uint32_t name,
                       uint32_t labels)
{
	FOR_EACH_BIT(index, streams_open_for(streams, sample))
		VECTOR_PUSH(streams->all[index].totals,
		            (struct total){name, labels, .counts = sample->exact});
}

void streams_add_over_budget(struct streams *streams, const struct raw_sample *sample)
{
	if (sample->wait.is_waker)
		return;
	FOR_EACH_BIT(index, streams_open_for(streams, sample) & ~UNSUMMED_STREAMS) {
		struct stream *stream = &streams->all[index];
		stream->over_budget.count += count_of(sample);
		stream->over_budget.weight += weight_in(stream, sample);
	}
}

void streams_amend_live(struct streams *streams, const struct profile *names)
{
	for (int index = 0; index < STREAM_COUNT; index++)
		if (streams->all[index].live.dictionary)
			profile_amend(streams->all[index].live.dictionary, names);
}

size_t streams_memory(const struct streams *streams)
{
	size_t rows = 0;

	for (int index = 0; index < STREAM_COUNT; index++)
		rows += streams->all[index].rows.count;
	return rows * sizeof(struct row);
}

/* Dropped samples have no times, so they are spread evenly over the last span covered. */
static void move_dropped(struct dropped *dropped, enum gap_reason gap, struct profile *profile)
{
	if (dropped->count == 0 || profile->covered.count == 0)
		return;

	uint32_t marker = profile_add_marker(profile, gap);
	uint32_t stack = profile_add_stack(profile, &marker, 1);
	struct span span = profile->covered.items[profile->covered.count - 1];
	int64_t parts = MIN(howmany(span.end - span.start, SECOND), HOUR / SECOND);
	int64_t step = (span.end - span.start) / parts;
	for (int64_t time = span.start + step / 2; parts > 0; parts--, time += step) {
		int64_t count = (int64_t)dropped->count / parts;
		struct row row = {time, stack, 0, count,
		                  (int64_t)(dropped->weight * (count / dropped->count))};
		if (count > 0)
			profile_add_row(profile, row);
		dropped->count -= row.count;
		dropped->weight -= row.weight;
	}
	*dropped = (struct dropped){0};
}

void stream_move_rows(struct stream *stream, struct profile *profile)
{
	profile->info = (struct profile_info){
		.type = stream->type,
		.unit = profile_types[stream->type].unit,
		.period = stream->period,
	};
	profile->rows.count = profile->covered.count = profile->notes.count = 0;
	for (size_t i = 0; i < stream->rows.count; i++)
		profile_add_row(profile, stream->rows.items[i]);
	for (size_t i = 0; i < stream->covered.count; i++)
		profile_cover(profile, stream->covered.items[i]);
	profile->totals.count = 0;
	for (size_t i = 0; i < stream->totals.count; i++)
		VECTOR_PUSH(profile->totals, stream->totals.items[i]);
	stream->rows.count = stream->totals.count = stream->covered.count = 0;
	move_dropped(&stream->lost, GAP_RING_FULL, profile);
	move_dropped(&stream->over_budget, GAP_OVER_BUDGET, profile);
	if (stream->rate_note.message[0])
		profile_add_note(profile, stream->rate_note.message);
	for (size_t i = 0; i < stream->notes.count; i++) {
		profile_add_note(profile, stream->notes.items[i]);
		free(stream->notes.items[i]);
	}
	stream->notes.count = 0;
}
