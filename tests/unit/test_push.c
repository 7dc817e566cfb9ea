#include "export/outbox.h"
#include "history_support.h"

static const struct destination destination = {.interval = 15 * SECOND, .max_age = HOUR};

static struct span minutes_ago(int64_t now, int from, int to)
{
	return (struct span){now - from * MINUTE, now - to * MINUTE};
}

/* Takes up to `most` batches, though not in their order, and gives the number of their samples. */
static int64_t drain(struct outbox *outbox, int most)
{
	int64_t samples = 0;

	while (most > 0 && (outbox->batches.count > 0 || outbox_refill(outbox, &destination))) {
		if (outbox->batches.count == 0)
			continue;
		struct export_batch *batch = &outbox->batches.items[outbox->batches.count / 2];
		ck_assert(batch->plain_size <= outbox->batches.max_size && batch->stacks <= 16000);
		ck_assert(strncmp(batch->service, "app", 3) == 0 && !strchr(batch->service, '.'));
		samples += batch->range.end - batch->range.first;
		outbox_remove(outbox, batch);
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
		outbox_init(&outbox, history, &pyroscope_exporter);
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
	outbox_init(&outbox, history, &pyroscope_exporter);
	ck_assert(
		outbox_refill(&outbox, &(struct destination){.interval = MINUTE, .max_age = DAY}));
	ck_assert(outbox_refill(&outbox, &destination));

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
	int64_t start = (wall_now() - MINUTE) / destination.interval * destination.interval;
	struct span window = {start, start + destination.interval};
	struct outbox outbox;

	enter_scratch_folder();
	struct history *history = OPEN();
	feed(history, &host, window, destination.interval);
	history_close(history);
	history = OPEN();
	AUTO(profile_destroy)
	struct profile *stored = ask(history, (struct history_query){.range = window});
	ck_assert_uint_gt(stored->rows.count, 16000);

	outbox_init(&outbox, history, &pyroscope_exporter);
	ck_assert(outbox_refill(&outbox, &destination));
	int64_t sent = 0;
	while (outbox.batches.count > 1)
		sent += drain(&outbox, 1);
	size_t size = outbox.batches.items[0].plain_size;
	ck_assert(sent > 0 && outbox_split(&outbox, outbox.batches.items));
	ck_assert(outbox.batches.count > 1 && outbox.batches.max_size == size / 2);
	ck_assert_double_eq(sent + drain(&outbox, INT32_MAX), totals_of(stored, false).count);
	outbox_deinit(&outbox);
	history_close(history);
}
END_TEST

START_TEST(each_destination_has_its_own_bookmark)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct exporter other = pyroscope_exporter;
	struct outbox fast;
	struct outbox slow;
	int64_t to_fast = 0;
	int64_t to_slow = 0;

	other.bookmark = MAX_BOOKMARKS - 1;
	enter_scratch_folder();
	struct history *history = OPEN();
	feed(history, &host, minutes_ago(wall_now(), 20, 17), MINUTE);
	for (int round = 0; round < 2; round++) {
		history_close(history);
		history = OPEN();
		outbox_init(&fast, history, &pyroscope_exporter);
		outbox_init(&slow, history, &other);
		to_slow += drain(&slow, round ? INT32_MAX : 3);
		to_fast += drain(&fast, INT32_MAX);
		ck_assert_int_eq(to_fast, 3 * 60 * 10);
		ck_assert(round ? to_slow == to_fast : to_slow > 0 && to_slow < to_fast);
		outbox_deinit(&fast);
		outbox_deinit(&slow);
	}
	history_close(history);
}
END_TEST

UNIT_SUITE("push", each_destination_has_its_own_bookmark,
           restarts_and_a_clock_set_back_neither_skip_nor_repeat,
           what_the_backend_would_refuse_for_its_age_is_counted,
           a_large_service_is_cut_to_the_limits_and_cut_again_on_demand)
