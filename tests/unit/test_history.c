#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "history_support.h"
#include "profile/quality.h"

static void assert_holds_in_detail(struct history *history, struct generated_host *host,
                                   struct span range)
{
	AUTO(profile_destroy)
	struct profile *got = ask(
		history,
		(struct history_query){.range = range, .keep_times = true, .keep_threads = true});

	assert_totals(totals_of(got, true), totals_of(host_samples(host, range), true));
	ck_assert_int_eq(got->covered.count, 1);
	ck_assert_int_eq(profile_duration(got), range.end - range.start);
}

START_TEST(samples_are_the_same_unsaved_saved_and_after_a_restart)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct span range = after_origin(10123 * MILLISECOND, 200 * SECOND + MILLISECOND);

	enter_scratch_folder();
	struct history *history = OPEN("save_interval=1h");
	feed(history, &host, after_origin(0, 100 * SECOND), 7 * SECOND);
	history_add(history, host_samples(&host, after_origin(100 * SECOND, 4 * MINUTE)));
	ck_assert_double_eq(status_number(history, "samples_unsaved"), 1400);
	assert_holds_in_detail(history, &host, range);
	history_close(history);

	history = OPEN();
	assert_holds_in_detail(history, &host, range);
	ck_assert_double_eq(status_number(history, "from"), 1767225600);
	ck_assert_double_eq(status_number(history, "to"), 1767225600 + 240);
	history_close(history);
}
END_TEST

static void assert_parts_add_up(struct history *history, struct span within, uint64_t *random)
{
	int64_t length = MIN(within.end - within.start, MILLISECOND << next_random(random) % 25);
	struct span whole = {within.start + next_random(random) % (within.end - within.start)};
	struct totals sum = {0};
	int64_t covered = 0;

	whole.end = whole.start + length;
	for (struct span part = {.end = whole.start}; part.end < whole.end;) {
		part.start = part.end;
		part.end += 1 + next_random(random) % length;
		/* The middle of a step is where a mistake would show. */
		if (next_random(random) % 2)
			part.end = MAX(part.start, part.end - part.end % (5 * SECOND));
		part.end = MIN(part.end, whole.end);
		AUTO(profile_destroy)
		struct profile *got = ask(history, (struct history_query){.range = part});
		struct totals totals = totals_of(got, false);
		sum = (struct totals){sum.count + totals.count, sum.weight + totals.weight,
		                      sum.fingerprint + totals.fingerprint};
		covered += profile_duration(got);
	}
	AUTO(profile_destroy)
	struct profile *got = ask(history, (struct history_query){.range = whole});
	assert_totals(totals_of(got, false), sum);
	ck_assert_int_eq(profile_duration(got), covered);
}

START_TEST(any_range_is_the_sum_of_its_parts_before_and_after_roll_up)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct history_settings rolling = SETTINGS("exact_age=20m", "fine_age=1h");
	struct span fed = after_origin(0, 0);
	uint64_t random = 20260101;

	enter_scratch_folder();
	struct history *history = OPEN("exact_age=1d", "save_interval=1h");
	while (fed.end < ORIGIN + 150 * MINUTE) {
		struct span batch = {fed.end, fed.end + 1 + next_random(&random) % (4 * MINUTE)};
		history_add(history, host_samples(&host, batch));
		fed.end = batch.end;
		if (next_random(&random) % 3 == 0)
			history_settle(history);
		if (next_random(&random) % 30 == 0) {
			history_close(history);
			history = OPEN("exact_age=1d", "save_interval=1h");
		}
	}
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 60; i++)
			assert_parts_add_up(history, fed, &random);
		assert_totals(totals_in(history, ALL_TIME),
		              totals_of(host_samples(&host, fed), false));
		assert_holds(history, &host, after_origin(15 * MINUTE, 40 * MINUTE));
		assert_holds(history, &host, after_origin(4510 * SECOND, 4540 * SECOND));
		history_configure(history, &rolling);
		history_settle(history);
	}
	history_close(history);
	ck_assert_int_eq(run_sql("SELECT count(DISTINCT level) FROM blocks"), 3);
}
END_TEST

START_TEST(rolled_up_answers_say_what_they_lack)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct selector selector = {.tids = {(uint32_t[]){FIRST_PID + 1}, 1}};
	struct history_query query = {PROFILE_CPU, after_origin(0, 20 * MINUTE), &selector};
	struct profile *refused;
	struct error error;

	enter_scratch_folder();
	struct history *history = OPEN("exact_age=10m");
	feed(history, &host, query.range, MINUTE);
	ck_assert_int_eq(history_query(history, &query, &refused, &error), -ERANGE);
	ck_assert(strstr(error.message, "drops thread ids and CPUs"));
	ck_assert_double_eq(status_number(history, "exact_from"), 1767225600 + 600);

	query.range.start += 10 * MINUTE;
	AUTO(profile_destroy) struct profile *thread = ask(history, query);
	host_samples(&host, query.range);
	profile_select(host.profile, &selector);
	ck_assert_int_gt(host.profile->rows.count, 0);
	assert_totals(totals_of(thread, false), totals_of(host.profile, false));

	AUTO(profile_destroy)
	struct profile *rounded = ask(
		history, (struct history_query){.range = after_origin(13 * SECOND, 37 * SECOND)});
	ck_assert_int_eq(rounded->covered.items[0].start, ORIGIN + 10 * SECOND);
	ck_assert_int_eq(rounded->covered.items[0].end, ORIGIN + 40 * SECOND);
	ck_assert_int_eq(rounded->info.resolution, 10 * SECOND);
	ck_assert(has_note(rounded, "rounded") && rounded->info.dropped_labels);

	AUTO(profile_destroy)
	struct profile *narrow = ask(
		history, (struct history_query){.range = after_origin(11 * SECOND, 12 * SECOND)});
	ck_assert(narrow->rows.count == 0 && has_note(narrow, "widen the range"));
	history_close(history);
}
END_TEST

START_TEST(suspend_and_a_change_of_rate_keep_time_in_its_place)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);

	enter_scratch_folder();
	struct history *history = OPEN("exact_age=1m");
	feed(history, &host, after_origin(0, 20 * SECOND), 4 * SECOND);
	host.shape.frequency = 50;
	feed(history, &host, after_origin(20 * SECOND, 30 * SECOND), 4 * SECOND);
	feed(history, &host, after_origin(40 * MINUTE, 41 * MINUTE), 4 * SECOND);

	AUTO(profile_destroy)
	struct profile *all = ask(history, (struct history_query){.range = ALL_TIME});
	ck_assert_int_eq(all->covered.count, 2);
	ck_assert_int_eq(profile_duration(all), 90 * SECOND);
	ck_assert_double_eq(totals_of(all, false).weight, 2 * 90 * SECOND);
	ck_assert_int_eq(all->info.period, SECOND / 50);

	AUTO(profile_destroy)
	struct profile *slow =
		ask(history, (struct history_query){.range = after_origin(0, 20 * SECOND)});
	ck_assert_int_eq(slow->info.period, SECOND / 5);
	ck_assert_double_eq(totals_in(history, after_origin(MINUTE, 40 * MINUTE)).count, 0);
	history_close(history);
}
END_TEST

START_TEST(a_clock_set_back_keeps_both_passes_apart)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct span_list passes;

	enter_scratch_folder();
	struct history *history = OPEN("exact_age=1m");
	feed(history, &host, after_origin(0, 20 * MINUTE), MINUTE);
	feed(history, &host, after_origin(5 * MINUTE, 30 * MINUTE), MINUTE);

	AUTO(profile_destroy)
	struct profile *all =
		ask(history, (struct history_query){.range = ALL_TIME, .passes = &passes});
	ck_assert_double_eq(totals_of(all, false).weight, 2 * 45 * MINUTE);
	ck_assert(has_note(all, "set back, so this range holds 15m more"));
	ck_assert_int_gt(passes.count, 1);
	free(passes.items);

	struct history_run first = history_find_run(history, PROFILE_CPU, 0);
	struct history_run second = history_find_run(history, PROFILE_CPU, first.number + 1);
	ck_assert(first.has_ended && first.span.end == ORIGIN + 20 * MINUTE);
	ck_assert(!second.has_ended && second.span.start == ORIGIN + 5 * MINUTE);
	AUTO(profile_destroy)
	struct profile *one =
		ask(history, (struct history_query){.range = ALL_TIME, .run = second.number});
	assert_totals(totals_of(one, false), totals_of(host_samples(&host, second.span), false));
	history_close(history);
}
END_TEST

START_TEST(a_clock_that_is_wrong_for_a_while_expires_nothing)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct span early = after_origin(0, 10 * MINUTE);

	enter_scratch_folder();
	struct history *history = OPEN();
	feed(history, &host, early, MINUTE);
	feed(history, &host, after_origin(400 * DAY, 400 * DAY + 10 * MINUTE), MINUTE);
	history_close(history);
	history = OPEN();
	feed(history, &host, after_origin(20 * MINUTE, 22 * MINUTE), MINUTE);
	assert_holds_in_detail(history, &host, early);

	/* A leap that lasts is believed. */
	feed(history, &host, after_origin(9 * DAY, 9 * DAY + 62 * MINUTE), MINUTE);
	ck_assert_double_eq(totals_in(history, early).count, 0);
	history_close(history);
}
END_TEST

START_TEST(age_expires_the_oldest_with_their_names)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);

	enter_scratch_folder();
	struct history *history = OPEN("max_age=10m");
	feed(history, &host, after_origin(0, HOUR), MINUTE);
	ck_assert_double_eq(totals_in(history, after_origin(0, 50 * MINUTE)).count, 0);
	assert_holds(history, &host, after_origin(50 * MINUTE, HOUR));
	ck_assert_double_eq(status_number(history, "from"), 1767225600 + 3000);
	history_close(history);
	ck_assert_int_eq(run_sql("SELECT count(*) FROM parts"),
	                 run_sql("SELECT count(DISTINCT dictionary) FROM blocks"));
}
END_TEST

static int64_t a_day_later(void)
{
	return ORIGIN + DAY;
}

static int64_t half_an_hour_later(void)
{
	return ORIGIN + 30 * MINUTE;
}

START_TEST(without_samples_history_ages_by_the_clock_but_is_as_wary_of_leaps)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);

	enter_scratch_folder();
	struct history *history = OPEN("max_age=25m");
	feed(history, &host, after_origin(0, 10 * MINUTE), MINUTE);
	history_follow_clock(history, half_an_hour_later);
	history_settle(history);
	ck_assert_double_eq(status_number(history, "from"), 1767225600 + 300);

	history_follow_clock(history, a_day_later);
	history_settle(history);
	assert_holds(history, &host, after_origin(5 * MINUTE, 10 * MINUTE));
	history_close(history);
}
END_TEST

static void check_size_limit(struct history *history)
{
	AUTO_HOST struct generated_host host =
		generated_host((struct host_shape){16, 49, 20, 8, 2000});

	for (int64_t time = 0; time < 20 * MINUTE; time += 10 * SECOND) {
		feed(history, &host, after_origin(time, time + 10 * SECOND), 10 * SECOND);
		ck_assert_double_le(status_number(history, "bytes"), MIB * 1.1);
	}
	int64_t oldest = (int64_t)status_number(history, "from") * SECOND;
	ck_assert_int_gt(oldest, ORIGIN);
	ck_assert_int_lt(oldest, ORIGIN + 17 * MINUTE);
	assert_holds(history, &host, (struct span){oldest, ORIGIN + 20 * MINUTE});
	history_close(history);
}

START_TEST(size_wins_over_age)
{
	enter_scratch_folder();
	check_size_limit(OPEN("max_size=1M"));
}
END_TEST

START_TEST(a_disk_that_is_smaller_than_max_size_never_fills)
{
	/* Mounting takes root, as the system tests do, and may be left out only where they may. */
	if (geteuid() != 0 && !getenv("CI"))
		return;
	enter_scratch_folder();
	ck_assert(unshare(CLONE_NEWNS) == 0 &&
	          mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
	ck_assert(mkdir("disk", 0700) == 0 && mount("none", "disk", "tmpfs", 0, "size=2m") == 0 &&
	          chdir("disk") == 0);
	check_size_limit(OPEN("max_size=1G"));
	ck_assert(chdir("..") == 0 && umount("disk") == 0);
}
END_TEST

START_TEST(history_in_memory_is_bounded_and_touches_no_file)
{
	enter_scratch_folder();
	check_size_limit(OPEN("storage=memory", "max_memory=1M"));
	ck_assert_int_eq(access("history.db", F_OK), -1);
}
END_TEST

START_TEST(ids_are_trusted_only_within_their_epoch)
{
	struct host_shape shapes[] = {SMALL_HOST, {2, 5, 3, 2, 200}};

	enter_scratch_folder();
	struct history *history = OPEN();
	for (uint32_t epoch = 0; epoch < 3; epoch++) {
		AUTO_HOST struct generated_host host = generated_host(shapes[epoch % 2]);
		struct span span = after_origin(epoch * MINUTE, (epoch + 1) * MINUTE);
		for (int64_t time = span.start; time < span.end; time += 10 * SECOND) {
			host_samples(&host, (struct span){time, time + 10 * SECOND});
			history_add_more(history, host.profile, epoch);
			history_settle(history);
		}
		assert_holds_in_detail(history, &host, span);
	}
	history_close(history);
}
END_TEST

START_TEST(types_are_kept_apart)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);

	enter_scratch_folder();
	struct history *history = OPEN("exact_age=1m");
	for (int64_t time = 0; time < 10 * MINUTE; time += MINUTE) {
		for (int i = 0; i < 2; i++) {
			host.profile->info.type = i ? PROFILE_CPU : PROFILE_WALL;
			host.shape.frequency = i ? 5 : 1;
			feed(history, &host, after_origin(time, time + MINUTE), MINUTE);
		}
	}
	assert_holds(history, &host, after_origin(0, 10 * MINUTE));
	AUTO(profile_destroy)
	struct profile *wall = ask(history, (struct history_query){PROFILE_WALL, ALL_TIME});
	ck_assert_double_eq(totals_of(wall, false).count, 1200);
	ck_assert(wall->info.type == PROFILE_WALL && wall->notes.count == 0);
	history_close(history);
}
END_TEST

static struct profile *jit_sample(int64_t time, const char *name, enum gap_reason gap)
{
	struct profile *profile = profile_create(PROFILE_CPU);
	struct frame frame = {.address = time, .kind = FRAME_JIT, .gap = gap};

	frame.name = profile_add_string(profile, name);
	frame.module = profile_add_module(profile, "[jit]", "1");
	uint32_t id = profile_add_frame(profile, &frame);
	profile_add_row(profile, (struct row){time, profile_add_stack(profile, &id, 1), 0, 1, 1});
	profile->info.asked = (struct span){time, time + SECOND};
	profile_cover(profile, profile->info.asked);
	return profile;
}

static void assert_named(struct history *history, double named)
{
	AUTO(profile_destroy)
	struct profile *got = ask(history, (struct history_query){.range = ALL_TIME});
	struct quality quality = {0};

	quality_add(&quality, got);
	ck_assert(quality.frames_named == named && quality.samples == 3);
}

START_TEST(late_names_reach_unsaved_saved_and_closed_samples)
{
	enter_scratch_folder();
	struct history *history = OPEN("save_interval=1h");
	for (int i = 0; i < 3; i++) {
		AUTO(profile_destroy)
		struct profile *sample =
			jit_sample(ORIGIN + i * SECOND, "[unknown]", GAP_JIT_NO_MAP);
		history_add(history, sample);
		if (i == 0) {
			history_close(history);
			history = OPEN("save_interval=1h");
		} else if (i == 1) {
			history_settle(history);
		}
	}
	assert_named(history, 0);
	for (int i = 0; i < 3; i++) {
		AUTO(profile_destroy)
		struct profile *names = jit_sample(ORIGIN + i * SECOND, "hot", 0);
		history_amend(history, names);
		assert_named(history, i + 1);
	}
	history_settle(history);
	assert_named(history, 3);
	history_close(history);
	history = OPEN();
	assert_named(history, 3);
	history_close(history);
}
END_TEST

START_TEST(an_answer_past_its_ceiling_keeps_its_totals_or_is_refused)
{
	AUTO_HOST struct generated_host host =
		generated_host((struct host_shape){8, 49, 4, 1, 20000});
	struct history_query query = {PROFILE_CPU, after_origin(0, 3 * MINUTE),
	                              .max_bytes = 2 * MIB};
	struct quality quality = {0};
	struct error error;

	enter_scratch_folder();
	struct history *history = OPEN("max_age=4m");
	feed(history, &host, query.range, 30 * SECOND);
	AUTO(profile_destroy) struct profile *thin = ask(history, query);
	quality_add(&quality, thin);
	ck_assert_double_eq(totals_of(thin, false).weight, totals_in(history, query.range).weight);
	ck_assert(has_note(thin, "addresses were left out") && has_note(thin, "[over budget]"));
	ck_assert(quality.lost > 0 && quality.lost < quality.samples / 2);

	query.keep_times = true;
	ck_assert_int_eq(history_query(history, &query, &thin, &error), -E2BIG);
	history_close(history);
}
END_TEST

struct race {
	struct history *history;
	atomic_int seconds_added;
};

static void *add_seconds(void *argument)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct race *race = argument;

	for (int64_t second = 0; second < 1200; second += 4) {
		history_add(
			race->history,
			host_samples(&host, after_origin(second * SECOND, (second + 4) * SECOND)));
		race->seconds_added = second + 4;
		usleep(1000);
	}
	return NULL;
}

static void check_queries_during_saves(struct history *history)
{
	struct race race = {history};
	pthread_t adder;

	ck_assert_int_eq(pthread_create(&adder, NULL, add_seconds, &race), 0);
	for (int before = 0; before < 1200;) {
		before = race.seconds_added;
		AUTO(profile_destroy)
		struct profile *got = ask(history, (struct history_query){.range = ALL_TIME});
		ck_assert_int_ge(profile_duration(got), before * SECOND);
		ck_assert_double_eq(totals_of(got, false).weight, 2 * profile_duration(got));
		ck_assert_int_eq(got->notes.count, 0);
	}
	pthread_join(adder, NULL);
	history_close(history);
}

START_TEST(queries_see_each_sample_once_while_it_is_saved_packed_and_rolled_up)
{
	enter_scratch_folder();
	check_queries_during_saves(OPEN("save_interval=10ms", "exact_age=1s", "storage=memory"));
	check_queries_during_saves(OPEN("save_interval=10ms", "exact_age=1s"));
	ck_assert(unlink("history.db") == 0 && unlink("history.manifest") == 0);
	check_queries_during_saves(OPEN("save_interval=1h"));
}
END_TEST

UNIT_SUITE("history", samples_are_the_same_unsaved_saved_and_after_a_restart,
           any_range_is_the_sum_of_its_parts_before_and_after_roll_up,
           rolled_up_answers_say_what_they_lack,
           suspend_and_a_change_of_rate_keep_time_in_its_place,
           a_clock_set_back_keeps_both_passes_apart,
           a_clock_that_is_wrong_for_a_while_expires_nothing,
           age_expires_the_oldest_with_their_names,
           without_samples_history_ages_by_the_clock_but_is_as_wary_of_leaps, size_wins_over_age,
           a_disk_that_is_smaller_than_max_size_never_fills,
           history_in_memory_is_bounded_and_touches_no_file, types_are_kept_apart,
           ids_are_trusted_only_within_their_epoch,
           late_names_reach_unsaved_saved_and_closed_samples,
           an_answer_past_its_ceiling_keeps_its_totals_or_is_refused,
           queries_see_each_sample_once_while_it_is_saved_packed_and_rolled_up)
