#include "export/outbox.h"

#include "base/cursor.h"
#include "store/admission.h"

#define MIN_BATCH_SIZE (32 * KIB)
#define MAX_BYTES (2 * MIB)
#define MAX_BATCHES 2048

static bool continues(const struct sample_range *left, const struct sample_range *right)
{
	return left->run == right->run && left->window.start == right->window.start &&
	       left->end == right->first;
}

/* Varints: the run and the time, then the five numbers of each range. */
static void save(const struct outbox *outbox)
{
	const struct export_batches *batches = &outbox->batches;
	AUTO_BUFFER struct buffer bookmark = {0};

	buffer_varint(&bookmark, outbox->run);
	buffer_varint(&bookmark, outbox->time);
	for (size_t i = 0; i < batches->count;) {
		struct sample_range range = batches->items[i++].range;
		while (i < batches->count && continues(&range, &batches->items[i].range))
			range.end = batches->items[i++].range.end;
		const int64_t numbers[] = {range.run, range.window.start, range.window.end,
		                           range.first, range.end};
		for (size_t field = 0; field < ARRAY_LENGTH(numbers); field++)
			buffer_varint(&bookmark, numbers[field]);
	}
	history_set_bookmark(outbox->history, batches->exporter->bookmark, &bookmark);
}

static int64_t get_number(struct cursor *in)
{
	return cursor_below(in, INT64_MAX / 2);
}

void outbox_init(struct outbox *outbox, struct history *history, const struct exporter *exporter)
{
	AUTO_BUFFER struct buffer bookmark = history_get_bookmark(history, exporter->bookmark);
	struct cursor in = cursor_over(bookmark.data, bookmark.size);

	*outbox = (struct outbox){history, .batches = {exporter, exporter->max_batch_size}};
	outbox->run = get_number(&in);
	outbox->time = get_number(&in);
	while (in.left > 0) {
		struct sample_range range;
		range.run = get_number(&in);
		range.window.start = get_number(&in);
		range.window.end = get_number(&in);
		range.first = get_number(&in);
		range.end = get_number(&in);
		if (!in.overrun)
			export_batches_add(&outbox->batches, history, range);
	}
}

void outbox_deinit(struct outbox *outbox)
{
	for (size_t i = 0; i < outbox->batches.count; i++)
		export_batch_deinit(&outbox->batches.items[i]);
	free(outbox->batches.items);
}

static void drop(struct export_batches *batches, struct export_batch *batch)
{
	export_batch_deinit(batch);
	batches->count--;
	memmove(batch, batch + 1, (batches->items + batches->count - batch) * sizeof(*batch));
}

void outbox_remove(struct outbox *outbox, struct export_batch *batch)
{
	drop(&outbox->batches, batch);
	save(outbox);
}

bool outbox_split(struct outbox *outbox, struct export_batch *batch)
{
	struct sample_range range = batch->range;

	if (batch->plain_size <= MIN_BATCH_SIZE || batch->stacks == 1)
		return false;
	outbox->batches.max_size =
		MAX(MIN(batch->plain_size / 2, outbox->batches.max_size), MIN_BATCH_SIZE);
	drop(&outbox->batches, batch);
	export_batches_add(&outbox->batches, outbox->history, range);
	return true;
}

bool outbox_is_full(const struct outbox *outbox)
{
	size_t bytes = 0;

	for (size_t i = 0; i < outbox->batches.count; i++)
		bytes += outbox->batches.items[i].body.size;
	return bytes >= MAX_BYTES || outbox->batches.count >= MAX_BATCHES;
}

int64_t outbox_oldest(const struct outbox *outbox)
{
	int64_t oldest = outbox->time;

	for (size_t i = 0; i < outbox->batches.count; i++)
		oldest = MIN(oldest, outbox->batches.items[i].range.window.start);
	return oldest;
}

static int64_t count_samples(const struct outbox *outbox, struct span range)
{
	struct history_query query = {PROFILE_CPU, range, .omit_stacks = true, .run = outbox->run};
	AUTO(profile_destroy) struct profile *profile = NULL;
	struct error error;
	int64_t samples = 0;

	memory_slot_take();
	if (admission_query(outbox->history, &query, &profile, &error) == 0)
		for (size_t i = 0; i < profile->rows.count; i++)
			samples += profile->rows.items[i].count;
	memory_slot_release();
	return samples;
}

static void drop_expired(struct outbox *outbox, int64_t oldest_allowed)
{
	for (size_t i = outbox->batches.count; i-- > 0;) {
		struct export_batch *batch = &outbox->batches.items[i];
		if (batch->range.window.start >= oldest_allowed)
			continue;
		outbox->samples_expired += batch->range.end - batch->range.first;
		outbox_remove(outbox, batch);
	}
}

/* Moves on to the first sample that the backend would still take, and gives its run. */
static struct history_run find_owed_run(struct outbox *outbox, struct span allowed)
{
	/* What came before the first push was never owed. */
	bool is_first = outbox->run == 0;

	for (;;) {
		struct history_run run =
			history_find_run(outbox->history, PROFILE_CPU, outbox->run);
		if (span_is_empty(run.span)) {
			outbox->run = is_first ? 0 : outbox->run;
			return run;
		}
		outbox->time = MAX(run.number == outbox->run ? outbox->time : 0, run.span.start);
		outbox->run = run.number;

		int64_t first_allowed = outbox->time > allowed.end && run.has_ended
		                                ? run.span.end
		                                : MIN(allowed.start, run.span.end);
		if (outbox->time < first_allowed) {
			if (!is_first)
				outbox->samples_expired += count_samples(
					outbox, (struct span){outbox->time, first_allowed});
			outbox->time = first_allowed;
		}
		if (!run.has_ended || outbox->time < run.span.end)
			return run;
		outbox->run++;
		outbox->time = 0;
	}
}

bool outbox_refill(struct outbox *outbox, const struct destination *destination)
{
	int64_t now = wall_now();

	drop_expired(outbox, now - destination->max_age);
	if (outbox_is_full(outbox))
		return false;

	/* With a moment to spare, or the window would expire on its way. */
	struct history_run run =
		find_owed_run(outbox, (struct span){now - destination->max_age + SECOND,
	                                            now + outbox->batches.exporter->max_lead});
	struct span window = {outbox->time,
	                      (outbox->time / destination->interval + 1) * destination->interval};
	if (span_is_empty(run.span) || (!run.has_ended && window.end > run.span.end - EXPORT_DELAY))
		return false;
	window.end = MIN(window.end, run.span.end);
	export_batches_add(&outbox->batches, outbox->history,
	                   (struct sample_range){run.number, window, 0, INT64_MAX});
	outbox->time = window.end;
	save(outbox);
	return true;
}
