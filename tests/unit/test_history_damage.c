#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "history_support.h"
#include "profile/quality.h"
#include "store/answer.h"

#define NOBODY 65534
#define PAGE 4096

static void fill_store(struct generated_host *host, struct span span)
{
	struct history *history = OPEN();

	feed(history, host, span, 5 * MINUTE);
	history_close(history);
}

static struct buffer read_store(void)
{
	AUTO_CLOSE int fd = open("history.db", O_RDONLY);
	struct buffer bytes = {0};

	ck_assert_int_eq(buffer_read(&bytes, fd, 64 * MIB), 0);
	return bytes;
}

static void write_store(const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = open("history.db", O_WRONLY | O_TRUNC);

	ck_assert_int_eq(write(fd, bytes, size), size);
}

/* Time runs as fast as the store can follow: ten seconds a save, with roll-up close behind. */
static void feed_until_killed(struct generated_host *host, int64_t from, volatile int64_t *added)
{
	struct history_settings settings = SETTINGS("exact_age=1s", "fine_age=1s");
	struct history *history;
	struct error error;

	if (history_open(".", &settings, &history, &error) < 0)
		_exit(1);
	for (int64_t time = from;; time += 10 * SECOND) {
		*added = time + 10 * SECOND;
		history_add(history, host_samples(host, (struct span){time, time + 10 * SECOND}));
		history_settle(history);
	}
}

START_TEST(a_hundred_kills_lose_ten_seconds_at_most_and_double_nothing)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	volatile int64_t *added = mmap(NULL, sizeof(*added), PROT_READ | PROT_WRITE,
	                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct span held = after_origin(0, 0);
	uint64_t random = 9;
	int during_roll_up = 0;

	enter_scratch_folder();
	for (int kills = 0; kills < 100 || during_roll_up < 5; kills++) {
		/* Every fourth kill may come while the store is still being opened. */
		int64_t awaited =
			held.end + (kills % 4 ? next_random(&random) % 15 * 10 * SECOND : 0);
		*added = held.end;
		pid_t child = fork();
		if (child == 0)
			feed_until_killed(&host, held.end, added);
		while (*added < awaited)
			usleep(100);
		usleep(next_random(&random) % 4000);
		ck_assert(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);

		struct history *history = OPEN("save_interval=1h");
		AUTO(profile_destroy)
		struct profile *got = ask(history, (struct history_query){.range = ALL_TIME});
		held.end = ORIGIN + profile_duration(got);
		ck_assert(held.end >= *added - 10 * SECOND && held.end <= *added);
		ck_assert(got->covered.count <= 1 && got->notes.count == 0);
		assert_totals(totals_of(got, false), totals_of(host_samples(&host, held), false));
		AUTO_FREE char *overdue = format_text(
			"SELECT count(*) FROM blocks WHERE level = 0 AND start < %" PRId64,
			(held.end - 10 * SECOND) / MINUTE * MINUTE);
		during_roll_up += run_sql(overdue) > 0;
		history_close(history);
	}
	ck_assert_int_eq(run_sql("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
	ck_assert_int_eq(run_sql("SELECT max(level) FROM blocks"), LEVEL_COARSE);
}
END_TEST

static void limit_file_size(rlim_t size)
{
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, RLIM_INFINITY});
}

START_TEST(memory_serves_up_to_its_ceiling_while_the_disk_takes_nothing)
{
	AUTO_HOST struct generated_host host =
		generated_host((struct host_shape){16, 49, 20, 8, 2000});

	enter_scratch_folder();
	struct history *history = OPEN("max_memory=1M");
	feed(history, &host, after_origin(0, MINUTE), 10 * SECOND);
	limit_file_size(0);
	feed(history, &host, after_origin(MINUTE, 5 * MINUTE), 2 * SECOND);
	limit_file_size(RLIM_INFINITY);
	ck_assert(has_trouble(history, "cannot be saved"));
	assert_holds(history, &host, after_origin(0, MINUTE));
	assert_holds(history, &host, after_origin(5 * MINUTE - 2 * SECOND, 5 * MINUTE));

	history_settle(history);
	ck_assert(!has_trouble(history, "") && status_number(history, "samples_unsaved") == 0);
	ck_assert_double_gt(status_number(history, "samples_dropped"), 0);
	ck_assert_double_eq(totals_in(history, ALL_TIME).count +
	                            status_number(history, "samples_dropped"),
	                    host_samples(&host, after_origin(0, 5 * MINUTE))->rows.count);
	history_close(history);
}
END_TEST

START_TEST(a_read_only_folder_still_reads_and_saving_resumes)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);

	enter_scratch_folder();
	ck_assert(geteuid() != 0 || (chown(".", NOBODY, NOBODY) == 0 && seteuid(NOBODY) == 0));
	fill_store(&host, after_origin(0, MINUTE));
	ck_assert_int_eq(chmod(".", 0500), 0);
	struct history *history = OPEN();
	ck_assert(has_trouble(history, "cannot be saved"));
	feed(history, &host, after_origin(MINUTE, 2 * MINUTE), 10 * SECOND);
	assert_holds(history, &host, after_origin(0, 2 * MINUTE));

	ck_assert_int_eq(chmod(".", 0700), 0);
	history_settle(history);
	ck_assert(!has_trouble(history, "") && status_number(history, "samples_unsaved") == 0);
	assert_holds(history, &host, after_origin(0, 2 * MINUTE));
	history_close(history);
	/* The leak checker has to trace this process. */
	ck_assert(seteuid(getuid()) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
}
END_TEST

START_TEST(a_deleted_file_is_made_anew)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);

	enter_scratch_folder();
	struct history *history = OPEN();
	feed(history, &host, after_origin(0, MINUTE), 10 * SECOND);
	ck_assert_int_eq(unlink("history.db"), 0);
	feed(history, &host, after_origin(MINUTE, 2 * MINUTE), 10 * SECOND);
	assert_holds(history, &host, after_origin(MINUTE, 2 * MINUTE));
	history_close(history);
}
END_TEST

START_TEST(a_damaged_block_is_reported_and_the_others_read)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);

	enter_scratch_folder();
	fill_store(&host, after_origin(0, 5 * MINUTE));
	run_sql("UPDATE blocks SET bytes = substr(bytes, 1, 100) WHERE start = "
	        "1767225660000000000");
	struct history *history = OPEN("exact_age=10m");
	for (int round = 0; round < 2; round++) {
		AUTO(profile_destroy)
		struct profile *got =
			ask(history, (struct history_query){.range = after_origin(0, 5 * MINUTE)});
		ck_assert(has_note(got, "are damaged") && profile_duration(got) == 4 * MINUTE);
		ck_assert_double_eq(status_number(history, "damaged"), 1);
		assert_holds(history, &host, after_origin(0, MINUTE));
		assert_holds(history, &host, after_origin(2 * MINUTE, 5 * MINUTE));
		feed(history, &host, after_origin((20 + round) * MINUTE, (21 + round) * MINUTE),
		     MINUTE);
	}
	ck_assert_double_eq(status_number(history, "exact_from"), 1767225600 + 300);
	history_close(history);
}
END_TEST

START_TEST(a_damaged_dictionary_keeps_the_totals_and_is_mended_while_open)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct quality quality = {0};

	enter_scratch_folder();
	fill_store(&host, after_origin(0, MINUTE));
	struct history *history = OPEN();
	feed(history, &host, after_origin(MINUTE, 2 * MINUTE), 10 * SECOND);
	run_sql("UPDATE parts SET bytes = substr(bytes, 2)");
	AUTO(profile_destroy)
	struct profile *got = ask(history, (struct history_query){.range = ALL_TIME});
	quality_add(&quality, got);
	ck_assert(quality.lost == 1200 && has_note(got, "damaged"));

	history_settle(history);
	assert_holds(history, &host, after_origin(MINUTE, 2 * MINUTE));
	history_close(history);
}
END_TEST

/* Spoils one page after another, the header and the index among them, and then cuts the file. */
START_TEST(any_damaged_page_leaves_a_store_that_works)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct span old = after_origin(0, 40 * MINUTE);
	struct span new = after_origin(40 * MINUTE, 41 * MINUTE);
	size_t mostly_whole = 0;

	enter_scratch_folder();
	fill_store(&host, old);
	AUTO_BUFFER struct buffer sound = read_store();
	size_t pages = sound.size / PAGE;
	for (size_t page = 0; page <= pages; page++) {
		AUTO_BUFFER struct buffer bytes = {0};
		buffer_append(&bytes, sound.data, sound.size);
		if (page < pages)
			memset(bytes.data + page * PAGE, 0x5a, PAGE);
		write_store(bytes.data, page < pages ? bytes.size : bytes.size - 3 * PAGE);

		struct history *history = OPEN();
		totals_in(history, old);
		feed(history, &host, new, 20 * SECOND);
		ck_assert_msg(!has_trouble(history, ""), "page %zu", page);
		assert_holds(history, &host, new);
		double count = totals_in(history, old).count;
		ck_assert_msg(count == 24000 ||
		                      (count < 24000 && status_number(history, "damaged") > 0),
		              "page %zu", page);
		mostly_whole += count >= 20000;
		history_close(history);
	}
	/* All but the header and the root of the blocks' table. */
	ck_assert_uint_ge(mostly_whole, pages - 1);
}
END_TEST

START_TEST(a_newer_store_is_refused_untouched)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct history_settings settings = SETTINGS();
	struct history *history;
	struct error error;

	enter_scratch_folder();
	fill_store(&host, after_origin(0, MINUTE));
	run_sql("PRAGMA user_version = 2");
	AUTO_BUFFER struct buffer before = read_store();
	ck_assert_int_eq(history_open(".", &settings, &history, &error), -ENOTSUP);
	ck_assert(strstr(error.message, "upgrade Ember"));
	AUTO_BUFFER struct buffer after = read_store();
	ck_assert(before.size == after.size && !memcmp(before.data, after.data, after.size));
	ck_assert_int_eq(access("history.db-wal", F_OK), -1);
}
END_TEST

/* Changes a few bytes beneath the compression, and makes the checksum fit again. */
static void mangle(struct buffer *packed, uint64_t seed, uint64_t *random)
{
	AUTO_COLUMNS struct columns sound = {0};
	AUTO_COLUMNS struct columns mangled = {0};

	ck_assert(columns_unpack(&sound, cursor_over(packed->data, packed->size), seed, ~0U));
	for (size_t i = 0; i < MAX_COLUMNS; i++) {
		struct buffer *bytes = &mangled.bytes[i];
		buffer_append(bytes, sound.in[i].at, sound.in[i].left);
		if (bytes->size > 0 && next_random(random) % 6 == 0)
			bytes->data[next_random(random) % bytes->size] = next_random(random);
	}
	columns_pack(&mangled, MAX_COLUMNS, PACK_NUMBERS, seed, packed);
}

START_TEST(nonsense_under_a_good_checksum_does_no_harm)
{
	AUTO_HOST struct generated_host host = generated_host((struct host_shape){2, 5, 2, 2, 20});
	uint64_t random = 3;
	int refused = 0;

	for (int round = 0; round < 1000; round++) {
		AUTO(dictionary_destroy) struct dictionary *sound = dictionary_create(1);
		AUTO_BLOCK_LIST struct block_list blocks = {0};
		AUTO_BLOCK_READER struct block_reader reader = {0};
		AUTO_BUFFER struct buffer bytes = {0};
		AUTO_ANSWER struct answer answer;
		struct history_query query = {PROFILE_CPU, ALL_TIME, .omit_stacks = round % 4 == 0};
		struct dictionary *read = dictionary_create(1);
		struct error error;

		block_list_import(&blocks, sound, host_samples(&host, after_origin(0, 5 * SECOND)),
		                  NULL, 1);
		dictionary_encode_unsaved(sound, &bytes);
		mangle(&bytes, 1, &random);
		refused += !dictionary_decode(read, cursor_over(bytes.data, bytes.size),
		                              query.omit_stacks ? USE_LABELS : USE_STACKS);
		answer_init(&answer, &query);
		answer_use(&answer, read);
		block_encode(&blocks.items[0], &bytes);
		mangle(&bytes, block_checksum_seed(&blocks.items[0].key), &random);
		if (block_reader_open(&reader, &blocks.items[0].key,
		                      cursor_over(bytes.data, bytes.size), true))
			ck_assert_int_eq(answer_add(&answer, &reader, &error), 0);
		AUTO(profile_destroy) struct profile *got = answer_finish(&answer);
		totals_of(got, true);
	}
	ck_assert_int_gt(refused, 100);
}
END_TEST

UNIT_SUITE("history damage", a_hundred_kills_lose_ten_seconds_at_most_and_double_nothing,
           memory_serves_up_to_its_ceiling_while_the_disk_takes_nothing,
           a_read_only_folder_still_reads_and_saving_resumes, a_deleted_file_is_made_anew,
           a_damaged_block_is_reported_and_the_others_read,
           a_damaged_dictionary_keeps_the_totals_and_is_mended_while_open,
           any_damaged_page_leaves_a_store_that_works, a_newer_store_is_refused_untouched,
           nonsense_under_a_good_checksum_does_no_harm)
