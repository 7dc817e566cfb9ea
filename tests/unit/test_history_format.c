/* Stores that earlier releases wrote must keep reading. fixtures/README.md says what they hold. */
#include <fcntl.h>

#include "history_support.h"
#include "profile/quality.h"

static struct history *open_fixture(const char *path)
{
	AUTO_CLOSE int from = open(path, O_RDONLY);
	AUTO_BUFFER struct buffer bytes = {0};

	ck_assert_int_eq(buffer_read(&bytes, from, MIB), 0);
	enter_scratch_folder();
	AUTO_CLOSE int to = open("history.db", O_WRONLY | O_CREAT, 0600);
	ck_assert_int_eq(write(to, bytes.data, bytes.size), bytes.size);
	return OPEN("max_age=3650d");
}

static void assert_answer(struct history *history, struct history_query query,
                          struct totals expected)
{
	AUTO(profile_destroy) struct profile *got = ask(history, query);

	assert_totals(totals_of(got, query.keep_times), expected);
}

START_TEST(version_1_reads_and_takes_more)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct history *history = open_fixture("tests/unit/fixtures/history-1.db");
	struct span written = after_origin(0, 80 * MINUTE);
	struct history_query exact = {.range = after_origin(75 * MINUTE, 80 * MINUTE),
	                              .keep_times = true,
	                              .keep_threads = true};
	struct quality quality = {0};

	assert_answer(history, exact,
	              (struct totals){600, 600000000000, UINT64_C(0xa6c1642b4e21be01)});
	assert_answer(history,
	              (struct history_query){PROFILE_WALL, written, .keep_times = true,
	                                     .keep_threads = true},
	              (struct totals){10, 9500000123, UINT64_C(0x3f278cececcd538)});

	AUTO(profile_destroy)
	struct profile *wall = ask(history, (struct history_query){PROFILE_WALL, written});
	quality_add(&quality, wall);
	ck_assert(quality.lost == 7 && quality.frames_unnamed == 0 && has_note(wall, "a note"));
	AUTO_BUFFER struct buffer bookmark = history_get_bookmark(history, "");
	ck_assert_str_eq(buffer_text(&bookmark), "\x01\x02");

	for (int round = 0; round < 2; round++) {
		assert_answer(history, (struct history_query){.range = written},
		              (struct totals){9600, 9600000000000, UINT64_C(0xabf8186d0dbe373d)});
		feed(history, &host, after_origin((3 + round) * HOUR, (4 + round) * HOUR),
		     10 * MINUTE);
	}
	assert_holds(history, &host, after_origin(3 * HOUR, 5 * HOUR));
	ck_assert_double_eq(status_number(history, "damaged"), 0);
	history_close(history);
}
END_TEST

UNIT_SUITE("history format", version_1_reads_and_takes_more)
