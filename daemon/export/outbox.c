#include "export/outbox.h"

#include "base/cursor.h"

#define MIN_BATCH_SIZE (32 * KIB)
#define MAX_BYTES (2 * MIB)
#define MAX_BATCHES 2048
#define GROW_AFTER_BATCHES 32

static bool continues(const struct sample_range *left, const struct sample_range *right)
{
	return left->run == right->run && left->window.start == right->window.start &&
	       left->end == right->first;
}

/* CPU time for [push] has the empty name, as in older stores. */
static char *bookmark_name(const struct outbox *outbox, enum export_type type)
{
	const char *destination = outbox->batches.destination->name;

	if (!*destination && type == EXPORT_CPU)
		return copy_text("");
	return format_text("%s/%s", destination, profile_types[export_types[type].type].name);
}

/* Varints: the run and the time, then the five numbers of each range. */
static void save(const struct outbox *outbox, enum export_type type)
{
	const struct export_batches *batches = &outbox->batches;
	AUTO_FREE char *name = bookmark_name(outbox, type);
	AUTO_BUFFER struct buffer bookmark = {0};

	buffer_varint(&bookmark, outbox->cursors[type].run);
	buffer_varint(&bookmark, outbox->cursors[type].time);
	for (size_t i = 0; i < batches->count;) {
		struct sample_range range = batches->items[i].range;
		if (batches->items[i++].type != type)
			continue;
		while (i < batches->count && batches->items[i].type == type &&
		       continues(&range, &batches->items[i].range))
			range.end = batches->items[i++].range.end;
		const int64_t numbers[] = {range.run, range.window.start, range.window.end,
		                           range.first, range.end};
		for (size_t field = 0; field < ARRAY_LENGTH(numbers); field++)
			buffer_varint(&bookmark, numbers[field]);
	}
	history_set_bookmark(outbox->history, name, &bookmark);
}

static int64_t get_number(struct cursor *in)
{
	return cursor_below(in, INT64_MAX / 2);
}

static void load(struct outbox *outbox, enum export_type type)
{
	AUTO_FREE char *name = bookmark_name(outbox, type);
	AUTO_BUFFER struct buffer bookmark = history_get_bookmark(outbox->history, name);
	struct cursor in = cursor_over(bookmark.data, bookmark.size);

	outbox->cursors[type].run = get_number(&in);
	outbox->cursors[type].time = get_number(&in);
	while (in.left > 0) {
		struct sample_range range;
		range.run = get_number(&in);
		range.window.start = get_number(&in);
		range.window.end = get_number(&in);
		range.first = get_number(&in);
		range.end = get_number(&in);
		if (!in.overrun)
			export_batches_add(&outbox->batches, outbox->history, type, range);
	}
}

static bool is_sent(const struct outbox *outbox, enum export_type type)
{
	return outbox->batches.destination->types & 1U << type;
}

void outbox_init(struct outbox *outbox, struct history *history,
                 const struct destination *destination)
{
	*outbox = (struct outbox){
		history, .batches = {destination, destination->exporter->limits->max_batch_size}};
	for (int type = 0; type < EXPORT_TYPE_COUNT; type++)
		if (is_sent(outbox, type))
			load(outbox, type);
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
	enum export_type type = batch->type;

	drop(&outbox->batches, batch);
	save(outbox, type);
}

void outbox_accept(struct outbox *outbox, struct export_batch *batch)
{
	struct export_batches *batches = &outbox->batches;

	outbox_remove(outbox, batch);
	if (++outbox->accepted % GROW_AFTER_BATCHES == 0)
		batches->max_size = MIN(2 * batches->max_size,
		                        batches->destination->exporter->limits->max_batch_size);
}

bool outbox_split(struct outbox *outbox, struct export_batch *batch)
{
	struct sample_range range = batch->range;
	enum export_type type = batch->type;

	if (batch->plain_size <= MIN_BATCH_SIZE || batch->stacks == 1)
		return false;
	outbox->batches.max_size =
		MAX(MIN(batch->plain_size / 2, outbox->batches.max_size), MIN_BATCH_SIZE);
	drop(&outbox->batches, batch);
	export_batches_add(&outbox->batches, outbox->history, type, range);
	outbox->accepted = 0;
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
	int64_t oldest = INT64_MAX;

	for (int type = 0; type < EXPORT_TYPE_COUNT; type++)
		oldest = MIN(oldest, outbox->cursors[type].time ?: INT64_MAX);
	for (size_t i = 0; i < outbox->batches.count; i++)
		oldest = MIN(oldest, outbox->batches.items[i].range.window.start);
	return oldest == INT64_MAX ? 0 : oldest;
}

static struct span next_window(const struct outbox *outbox, enum export_type type)
{
	int64_t time = outbox->cursors[type].time;
	int64_t interval = outbox->batches.destination->interval;

	return (struct span){time, (time / interval + 1) * interval};
}

int64_t outbox_time_to_refill(const struct outbox *outbox)
{
	int64_t soonest = outbox->batches.destination->interval;

	for (int type = 0; type < EXPORT_TYPE_COUNT; type++) {
		int64_t ready =
			next_window(outbox, type).end + export_types[type].delay - wall_now();
		/* One that is long overdue has no samples coming. */
		if (is_sent(outbox, type) && ready >= -MINUTE)
			soonest = MIN(soonest, MAX(ready, SECOND));
	}
	return soonest;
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

/* CPU samples tell how far a run has come: the recorder may be off, or have nothing to add. */
static struct history_run find_run(struct history *history, enum export_type type, int64_t number)
{
	struct history_run run = history_find_run(history, PROFILE_CPU, number);

	if (type == EXPORT_CPU || span_is_empty(run.span))
		return run;

	struct history_run own = history_find_run(history, export_types[type].type, run.number);
	if (own.number == run.number && !span_is_empty(own.span))
		run.span = span_union(run.span, own.span);
	return run;
}

/* Moves on to the first sample that the backend would still take, and gives its run. */
static struct history_run find_owed_run(struct outbox *outbox, enum export_type type,
                                        struct span allowed)
{
	struct outbox_cursor *cursor = &outbox->cursors[type];
	/* Samples that were already too old at the first push do not count as expired. */
	bool is_first = cursor->run == 0;

	for (;;) {
		struct history_run run = find_run(outbox->history, type, cursor->run);
		if (span_is_empty(run.span)) {
			cursor->run = is_first ? 0 : cursor->run;
			return run;
		}
		cursor->time = MAX(run.number == cursor->run ? cursor->time : 0, run.span.start);
		cursor->run = run.number;

		int64_t first_allowed = cursor->time > allowed.end && run.has_ended
		                                ? run.span.end
		                                : MIN(allowed.start, run.span.end);
		if (cursor->time < first_allowed) {
			if (!is_first)
				outbox->samples_expired += export_count_samples(
					outbox->history, type, run.number,
					(struct span){cursor->time, first_allowed});
			cursor->time = first_allowed;
		}
		if (!run.has_ended || cursor->time < run.span.end)
			return run;
		cursor->run++;
		cursor->time = 0;
	}
}

static bool take_window(struct outbox *outbox, enum export_type type, struct span allowed)
{
	struct history_run run = find_owed_run(outbox, type, allowed);
	struct span window = next_window(outbox, type);

	if (span_is_empty(run.span) ||
	    (!run.has_ended && window.end > run.span.end - export_types[type].delay))
		return false;
	window.end = MIN(window.end, run.span.end);
	export_batches_add(&outbox->batches, outbox->history, type,
	                   (struct sample_range){run.number, window, 0, INT64_MAX});
	outbox->cursors[type].time = window.end;
	save(outbox, type);
	return true;
}

bool outbox_refill(struct outbox *outbox)
{
	const struct destination *destination = outbox->batches.destination;
	int64_t now = wall_now();
	/* With a moment to spare, or the window would expire on its way. */
	struct span allowed = {now - destination->max_age + SECOND,
	                       now + destination->exporter->limits->max_lead};
	bool has_taken = false;

	drop_expired(outbox, now - destination->max_age);
	if (outbox_is_full(outbox))
		return false;
	for (int type = 0; type < EXPORT_TYPE_COUNT; type++)
		has_taken |= is_sent(outbox, type) && take_window(outbox, type, allowed);
	return has_taken;
}
