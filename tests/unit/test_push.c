#include "export/pyroscope/push_outbox.h"
#include "history_support.h"

static const struct push_target target = {.interval = 15 * SECOND, .max_age = HOUR};

static struct span minutes_ago(int64_t now, int from, int to)
{
	return (struct span){now - from * MINUTE, now - to * MINUTE};
}

/* Takes up to `most` pieces, though not in their order, and gives the number of their samples. */
static int64_t drain(struct outbox *outbox, int most)
{
	int64_t samples = 0;

	while (most > 0 && (outbox->pieces.count > 0 || outbox_refill(outbox, &target))) {
		if (outbox->pieces.count == 0)
			continue;
		struct piece *piece = &outbox->pieces.items[outbox->pieces.count / 2];
		ck_assert(piece->plain_size <= outbox->max_piece_size && piece->stacks <= 16000);
		ck_assert(strncmp(piece->service, "app", 3) == 0 && !strchr(piece->service, '.'));
		samples += piece->portion.end - piece->portion.first;
		outbox_remove(outbox, piece);
		most--;
	}
	return samples;
}

START_TEST(restarts_and_a_clock_set_back_neither_skip_nor_repeat)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	int64_t now = wall_now();
	struct outbox outbox;
	int64_t samples = 0;

	enter_scratch_folder();
	struct history *history = OPEN();
	feed(history, &host, minutes_ago(now, 20, 17), MINUTE);
	feed(history, &host, minutes_ago(now, 19, 15), MINUTE);
	for (int64_t taken = 1; taken > 0; samples += taken) {
		history_close(history);
		history = OPEN();
		outbox_init(&outbox, history);
		taken = drain(&outbox, 7);
		outbox_deinit(&outbox);
	}
	ck_assert_int_eq(samples, 7 * 60 * 10);
	history_close(history);
}
END_TEST

START_TEST(what_the_backend_would_refuse_for_its_age_is_counted)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	int64_t now = wall_now();
	struct outbox outbox;

	enter_scratch_folder();
	struct history *history = OPEN();
	feed(history, &host, minutes_ago(now, 70, 50), 5 * MINUTE);
	history_close(history);
	history = OPEN();
	outbox_init(&outbox, history);
	ck_assert(
		outbox_refill(&outbox, &(struct push_target){.interval = MINUTE, .max_age = DAY}));
	ck_assert(outbox_refill(&outbox, &target));

	int64_t sent = drain(&outbox, INT32_MAX);
	ck_assert_int_eq(sent + outbox.samples_expired, 20 * 60 * 10);
	ck_assert(sent > 8 * 60 * 10 && sent <= 10 * 60 * 10);
	outbox_deinit(&outbox);
	history_close(history);
}
END_TEST

START_TEST(a_large_service_is_cut_to_the_limits_and_cut_again_on_demand)
{
	AUTO_HOST struct generated_host host =
		generated_host((struct host_shape){128, 49, 1, 1, 60000});
	int64_t start = (wall_now() - MINUTE) / target.interval * target.interval;
	struct span window = {start, start + target.interval};
	struct outbox outbox;

	enter_scratch_folder();
	struct history *history = OPEN();
	feed(history, &host, window, target.interval);
	history_close(history);
	history = OPEN();
	AUTO(profile_destroy)
	struct profile *stored = ask(history, (struct history_query){.range = window});
	ck_assert_uint_gt(stored->rows.count, 16000);

	outbox_init(&outbox, history);
	ck_assert(outbox_refill(&outbox, &target));
	int64_t sent = 0;
	while (outbox.pieces.count > 1)
		sent += drain(&outbox, 1);
	size_t size = outbox.pieces.items[0].plain_size;
	ck_assert(sent > 0 && outbox_split(&outbox, outbox.pieces.items));
	ck_assert(outbox.pieces.count > 1 && outbox.max_piece_size == size / 2);
	ck_assert_double_eq(sent + drain(&outbox, INT32_MAX), totals_of(stored, false).count);
	outbox_deinit(&outbox);
	history_close(history);
}
END_TEST

UNIT_SUITE("push", restarts_and_a_clock_set_back_neither_skip_nor_repeat,
           what_the_backend_would_refuse_for_its_age_is_counted,
           a_large_service_is_cut_to_the_limits_and_cut_again_on_demand)
