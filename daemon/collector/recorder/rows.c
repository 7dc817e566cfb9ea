#include "collector/recorder/rows.h"

#include "collector/recorder/long_runs.h"

/* Sweeps usually come at least this often, and each counts the waiting since the one before. */
#define USUAL_SPREAD (12 * SECOND)
#define MOST_SLICES 16

/*
 * A wait is sampled at its end, but a query's time range has to get the part that lies within it.
 * So an exact wait is split at whole seconds, and a wait whose weight also stands for unsampled
 * ones is dated at a random moment within it.
 */
static void add_wait(struct stream *stream, const struct raw_sample *sample, struct row row,
                     int64_t earliest, int64_t swept_at)
{
	int64_t spread = MIN(sample->wait.length, MAX(sample->time - swept_at, USUAL_SPREAD));
	int64_t weight = (int64_t)sample->weight;
	int64_t end = row.time;

	if (weight > sample->wait.length) {
		row.time = MAX(end - (int64_t)((uint64_t)sample->time * 2654435761U % (spread + 1)),
		               earliest);
		VECTOR_PUSH(stream->rows, row);
		return;
	}

	int64_t step = howmany(weight, MOST_SLICES * SECOND) * SECOND;
	for (int64_t start = MAX(end - weight, earliest); end > start;) {
		int64_t cut = MAX((end - 1) / step * step, start);
		VECTOR_PUSH(stream->rows, (struct row){cut + (end - cut) / 2, row.stack, row.labels,
		                                       1, (double)(end - cut), row.attributes});
		end = cut;
	}
}

void recorder_add_rows(struct collector *collector, const struct raw_sample *sample, struct row row)
{
	struct streams *streams = &collector->streams;
	uint32_t open = streams_open_for(streams, sample);

	row.time = streams_wall_time(streams, sample->time) - sample->wait.ended_ago;
	row.count = 1;
	row.weight = (double)sample->weight;
	if (sample->running_since)
		long_runs_add(collector, sample, row.stack, row.labels);
	if (open & 1U << STREAM_WAITS)
		add_wait(&streams->all[STREAM_WAITS], sample, row,
		         streams->all[STREAM_WAITS].time.start + streams->offset,
		         collector->recorder.reviews[STREAM_STALLS].swept_at);
	/* An ongoing stall is reported again later, so its count is 1 only once it has ended. */
	if (open & 1U << STREAM_STALLS)
		VECTOR_PUSH(streams->all[STREAM_STALLS].rows,
		            (struct row){row.time, row.stack, row.labels, sample->wait.has_ended,
		                         (double)sample->wait.length, row.attributes});
	/* Sampled pages are kept after the attributes are freed, so their rows get none. */
	row.attributes = 0;
	if (open & 1U << STREAM_GROWTH)
		VECTOR_PUSH(collector->recorder.growth.fresh,
		            (struct sampled_page){sample->allocation_id, row});
	if (open & 1U << STREAM_EVENTS)
		VECTOR_PUSH(streams->all[STREAM_EVENTS].rows, row);
	for (uint64_t cell = sample->detail[0];
	     open & 1U << STREAM_RESIDENT && cell < sample->detail[1]; cell++) {
		row.time = (int64_t)cell * RESIDENT_STEP;
		VECTOR_PUSH(streams->all[STREAM_RESIDENT].rows, row);
	}
}
