#include "profile/range.h"
#include "unit.h"

/* Central European time, by rule, so that no zone files are needed. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"
/* 2026-12-25 15:00:00 CET */
#define NOW (1798207200 * SECOND)
/* 2026-10-25 02:10:00 CET, the second time that the clock showed it. */
#define IN_REPEATED_HOUR (1792890600 * SECOND)

static struct span resolved(struct range_request request)
{
	struct span span;
	struct error error;

	setenv("TZ", ZONE, 1);
	ck_assert_msg(range_resolve(&request, NOW, &span, &error) == 0, "%s", error.message);
	return (struct span){span.start - NOW, span.end - NOW};
}

static void assert_refused(struct range_request request, int64_t now, const char *reason)
{
	struct span span;
	struct error error;

	setenv("TZ", ZONE, 1);
	ck_assert_int_eq(range_resolve(&request, now, &span, &error), -EINVAL);
	ck_assert_msg(strstr(error.message, reason), "%s", error.message);
}

START_TEST(every_spelling_of_a_time_reads)
{
	static const struct {
		char *text;
		int64_t ago;
	} cases[] = {
		{"-10m", 10 * MINUTE},
		{"now-1h30m", 90 * MINUTE},
		{"-30", 30 * SECOND},
		{"14:05", 55 * MINUTE},
		{"9:00", 6 * HOUR},
		{"14:59:30.25", 29750 * MILLISECOND},
		{"15:01", DAY - MINUTE},
		{"2026-12-25", 15 * HOUR},
		{"2026-12-25 14:05", 55 * MINUTE},
		{"2026-12-25T13:05:00Z", 55 * MINUTE},
		{"2026-12-25t13:05:00.5z", 55 * MINUTE - SECOND / 2},
		{"2026-12-25T08:05:00-05:00", 55 * MINUTE},
		{"2026-12-25T18:35:00+0530", 55 * MINUTE},
		{"2026-12-25T18:35:00 05:30", 55 * MINUTE},
		{"1798207199.000000001", SECOND - 1},
		{"@1798207100", 100 * SECOND},
		{"0", NOW},
	};

	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		struct span span = resolved((struct range_request){.from = cases[i].text});
		ck_assert_msg(span.start == -cases[i].ago && span.end == 0, "%s", cases[i].text);
	}
}
END_TEST

START_TEST(ranges_resolve)
{
	static const struct {
		struct range_request request;
		struct span expected;
	} cases[] = {
		{{0}, {-5 * MINUTE, 0}},
		{{.last = HOUR}, {-HOUR, 0}},
		{{.last = MINUTE, .to = "14:00"}, {-61 * MINUTE, -HOUR}},
		{{.word = "13:00..13:30"}, {-2 * HOUR, -90 * MINUTE}},
		{{.word = "-2h..-1h"}, {-2 * HOUR, -HOUR}},
		{{.word = "14:05+10m"}, {-55 * MINUTE, -45 * MINUTE}},
		{{.word = "2026-12-25T14:05:00+01:00+10m"}, {-55 * MINUTE, -45 * MINUTE}},
		{{.word = "23:00..01:00"}, {-16 * HOUR, -14 * HOUR}},
		{{.word = "14:30..15:30"}, {-30 * MINUTE, 30 * MINUTE}},
		{{.word = "14:30.."}, {-30 * MINUTE, 0}},
		{{.last = 5 * MINUTE, .to = "-7s", .align = true}, {-10 * MINUTE, -5 * MINUTE}},
	};

	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		struct span span = resolved(cases[i].request);
		ck_assert_msg(!memcmp(&span, &cases[i].expected, sizeof(span)), "case %zu", i);
	}
}
END_TEST

START_TEST(bad_ranges_are_explained)
{
	static char *const misspelt[] = {"10m",    "yesterday",  "25:00", "14:5",
	                                 "nowish", "2026-02-30", "-",     "2026-12-25T14:05+25"};

	for (size_t i = 0; i < ARRAY_LENGTH(misspelt); i++)
		assert_refused((struct range_request){.from = misspelt[i]}, NOW, "is not a time");
	assert_refused((struct range_request){.from = "1798207200000"}, NOW, "in seconds");
	assert_refused((struct range_request){.from = "2027-01-01"}, NOW, "in the past");
	assert_refused((struct range_request){.word = "14:00..13:00"}, NOW, "is empty");
	assert_refused((struct range_request){.word = "14:00"}, NOW, "is not a range");
	assert_refused((struct range_request){.from = "-1m", .last = HOUR}, NOW, "both");
	assert_refused((struct range_request){.word = "-2h..-1h", .last = HOUR}, NOW, "twice");
}
END_TEST

START_TEST(changes_of_the_clocks_are_not_guessed)
{
	assert_refused((struct range_request){.from = "2026-10-25 02:30"}, NOW,
	               "2026-10-25T02:30:00+0200 or 2026-10-25T02:30:00+0100");
	assert_refused((struct range_request){.from = "02:30"}, IN_REPEATED_HOUR, "ambiguous");
	assert_refused((struct range_request){.from = "2026-03-29 02:30"}, NOW, "never was");

	struct span span = resolved((struct range_request){.word = "2026-10-25..2026-10-26"});
	ck_assert_int_eq(span.end - span.start, 25 * HOUR);
}
END_TEST

START_TEST(words_differ_from_files_and_times_print)
{
	ck_assert(range_is_word("13:00..13:30") && range_is_word("-2h..-1h"));
	ck_assert(range_is_word("14:05+10m"));
	ck_assert(!range_is_word("../a.ember") && !range_is_word("1.ember") && !range_is_word("-"));
	setenv("TZ", ZONE, 1);
	ck_assert_str_eq(format_unix_time(NOW).text, "1798207200");
	ck_assert_str_eq(format_unix_time(NOW + SECOND / 4).text, "1798207200.25");
	ck_assert_str_eq(format_span((struct span){NOW - 5 * MINUTE, NOW}).text,
	                 "2026-12-25 14:55:00 to 15:00:00 CET (5m)");
}
END_TEST

UNIT_SUITE("range", every_spelling_of_a_time_reads, ranges_resolve, bad_ranges_are_explained,
           changes_of_the_clocks_are_not_guessed, words_differ_from_files_and_times_print)
