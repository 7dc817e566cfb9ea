#include "export/pyroscope/push_outbox.h"

#include "base/cursor.h"
#include "store/allowance.h"

/* Pyroscope never takes more than its burst of 2 MB at once. */
#define MAX_PIECE_SIZE MIB
#define MIN_PIECE_SIZE (32 * KIB)
#define MAX_BYTES (2 * MIB)
#define MAX_PIECES 2048
/* Pyroscope refuses what is further ahead than this. */
#define MAX_LEAD (10 * MINUTE)

static bool continues(const struct portion *left, const struct portion *right)
{
	return left->run == right->run && left->window.start == right->window.start &&
	       left->end == right->first;
}

/* Varints: the run and the time, then the five numbers of each portion. */
static void save(const struct outbox *outbox)
{
	const struct pieces *pieces = &outbox->pieces;
	AUTO_BUFFER struct buffer bookmark = {0};

	buffer_varint(&bookmark, outbox->run);
	buffer_varint(&bookmark, outbox->time);
	for (size_t i = 0; i < pieces->count;) {
		struct portion portion = pieces->items[i++].portion;
		while (i < pieces->count && continues(&portion, &pieces->items[i].portion))
			portion.end = pieces->items[i++].portion.end;
		const int64_t numbers[] = {portion.run, portion.window.start, portion.window.end,
		                           portion.first, portion.end};
		for (size_t field = 0; field < ARRAY_LENGTH(numbers); field++)
			buffer_varint(&bookmark, numbers[field]);
	}
	history_set_bookmark(outbox->history, &bookmark);
}

static int64_t get_number(struct cursor *in)
{
	return cursor_below(in, INT64_MAX / 2);
}

void outbox_init(struct outbox *outbox, struct history *history)
{
	AUTO_BUFFER struct buffer bookmark = history_get_bookmark(history);
	struct cursor in = cursor_over(bookmark.data, bookmark.size);

	*outbox = (struct outbox){history, .max_piece_size = MAX_PIECE_SIZE};
	outbox->run = get_number(&in);
	outbox->time = get_number(&in);
	while (in.left > 0) {
		struct portion portion;
		portion.run = get_number(&in);
		portion.window.start = get_number(&in);
		portion.window.end = get_number(&in);
		portion.first = get_number(&in);
		portion.end = get_number(&in);
		if (!in.overrun)
			pieces_cut(&outbox->pieces, history, portion, outbox->max_piece_size);
	}
}

void outbox_deinit(struct outbox *outbox)
{
	for (size_t i = 0; i < outbox->pieces.count; i++)
		piece_deinit(&outbox->pieces.items[i]);
	free(outbox->pieces.items);
}

static void drop(struct pieces *pieces, struct piece *piece)
{
	piece_deinit(piece);
	pieces->count--;
	memmove(piece, piece + 1, (pieces->items + pieces->count - piece) * sizeof(*piece));
}

void outbox_remove(struct outbox *outbox, struct piece *piece)
{
	drop(&outbox->pieces, piece);
	save(outbox);
}

bool outbox_split(struct outbox *outbox, struct piece *piece)
{
	struct portion portion = piece->portion;

	if (piece->plain_size <= MIN_PIECE_SIZE || piece->stacks == 1)
		return false;
	outbox->max_piece_size =
		MAX(MIN(piece->plain_size / 2, outbox->max_piece_size), MIN_PIECE_SIZE);
	drop(&outbox->pieces, piece);
	pieces_cut(&outbox->pieces, outbox->history, portion, outbox->max_piece_size);
	return true;
}

bool outbox_is_full(const struct outbox *outbox)
{
	size_t bytes = 0;

	for (size_t i = 0; i < outbox->pieces.count; i++)
		bytes += outbox->pieces.items[i].pprof.size;
	return bytes >= MAX_BYTES || outbox->pieces.count >= MAX_PIECES;
}

int64_t outbox_oldest(const struct outbox *outbox)
{
	int64_t oldest = outbox->time;

	for (size_t i = 0; i < outbox->pieces.count; i++)
		oldest = MIN(oldest, outbox->pieces.items[i].portion.window.start);
	return oldest;
}

static int64_t count_samples(const struct outbox *outbox, struct span range)
{
	struct history_query query = {PROFILE_CPU, range, .omit_stacks = true, .run = outbox->run};
	AUTO(profile_destroy) struct profile *profile = NULL;
	struct error error;
	int64_t samples = 0;

	allowance_enter_room();
	if (allowance_query(outbox->history, &query, &profile, &error) == 0)
		for (size_t i = 0; i < profile->rows.count; i++)
			samples += profile->rows.items[i].count;
	allowance_leave_room();
	return samples;
}

static void drop_expired(struct outbox *outbox, int64_t oldest_allowed)
{
	for (size_t i = outbox->pieces.count; i-- > 0;) {
		struct piece *piece = &outbox->pieces.items[i];
		if (piece->portion.window.start >= oldest_allowed)
			continue;
		outbox->samples_expired += piece->portion.end - piece->portion.first;
		outbox_remove(outbox, piece);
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

bool outbox_refill(struct outbox *outbox, const struct push_target *target)
{
	int64_t now = wall_now();

	drop_expired(outbox, now - target->max_age);
	if (outbox_is_full(outbox))
		return false;

	/* With a moment to spare, or the window would expire on its way. */
	struct history_run run = find_owed_run(
		outbox, (struct span){now - target->max_age + SECOND, now + MAX_LEAD});
	struct span window = {outbox->time,
	                      (outbox->time / target->interval + 1) * target->interval};
	if (span_is_empty(run.span) || (!run.has_ended && window.end > run.span.end - PUSH_DELAY))
		return false;
	window.end = MIN(window.end, run.span.end);
	pieces_cut(&outbox->pieces, outbox->history,
	           (struct portion){run.number, window, 0, INT64_MAX}, outbox->max_piece_size);
	outbox->time = window.end;
	save(outbox);
	return true;
}
