#include "base/clock.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "unit.h"

static int64_t duration(const char *text)
{
	int64_t value;

	return parse_duration(text, &value) ? value : -1;
}

START_TEST(durations_follow_one_grammar)
{
	ck_assert_int_eq(duration("250ms"), 250 * MILLISECOND);
	ck_assert_int_eq(duration("1h30m"), 90 * MINUTE);
	ck_assert_int_eq(duration("2D"), 2 * DAY);
	ck_assert_int_eq(duration("0.3"), 300 * MILLISECOND);
	const char *wrong[] = {"",    "s",    "-5s",    "1h30",    "5 5",
	                       "1e3", "0x10", "1.2.3s", "999999w", "nan"};
	for (size_t i = 0; i < sizeof(wrong) / sizeof(*wrong); i++)
		ck_assert_msg(duration(wrong[i]) == -1, "'%s' was accepted", wrong[i]);
	ck_assert_str_eq(format_duration(7 * DAY + 90 * SECOND).text, "7d1m30s");
}
END_TEST

START_TEST(sizes_and_counts_read_as_people_write_them)
{
	int64_t size;

	ck_assert(parse_size("1.5 MB", &size));
	ck_assert_int_eq(size, 1572864);
	ck_assert(!parse_size("12 parsecs", &size));
	ck_assert_str_eq(format_count(1234567).text, "1,234,567");
	ck_assert_str_eq(format_count(999).text, "999");
}
END_TEST

START_TEST(text_is_made_safe_and_marked_where_cut)
{
	char out[16];
	const char *hostile = "a\033[1m\n\xc3\xa9\xc2\x9b\xe2\x82";

	text_clean(out, sizeof(out), hostile, strlen(hostile));
	ck_assert_str_eq(out, "a?[1m?\xc3\xa9????");
	text_clean(out, sizeof(out), "123456789\xc3\xa9 and more", 20);
	ck_assert_str_eq(out, "123456789[cut]");
}
END_TEST

START_TEST(a_cursor_never_reads_past_its_end)
{
	AUTO_BUFFER struct buffer bytes = {0};

	buffer_varint(&bytes, UINT64_MAX);
	buffer_zigzag(&bytes, INT64_MIN);
	struct cursor cursor = cursor_over(bytes.data, bytes.size);
	ck_assert_uint_eq(cursor_varint(&cursor), UINT64_MAX);
	ck_assert_int_eq(cursor_zigzag(&cursor), INT64_MIN);
	ck_assert(!cursor.overrun);
	ck_assert_uint_eq(cursor_u32(&cursor), 0);
	ck_assert(cursor_slice(&cursor, 0).overrun);
}
END_TEST

START_TEST(interned_keys_keep_their_ids_as_the_table_grows)
{
	AUTO_INTERN struct intern table = {0};

	/* Enough keys that some share their 32-bit hash. */
	for (int round = 0; round < 2; round++)
		for (uint64_t key = 0; key < 300000; key++)
			if (intern_add(&table, &key, sizeof(key)) != key)
				ck_abort_msg("key %lu has another's id", key);
	ck_assert_uint_eq(intern_find(&table, "absent", 6), INTERN_ABSENT);
}
END_TEST

START_TEST(keys_appended_lazily_are_found_by_the_next_addition)
{
	AUTO_INTERN struct intern table = {0};

	for (uint32_t key = 0; key < 1000; key++) {
		if (key == 10)
			ck_assert_uint_eq(intern_add(&table, &key, sizeof(key)), key);
		else
			ck_assert_uint_eq(intern_append_lazily(&table, &key, sizeof(key)), key);
	}
	for (uint32_t key = 0; key < 1000; key++)
		ck_assert_uint_eq(intern_add(&table, &key, sizeof(key)), key);
	ck_assert_uint_eq(table.count, 1000);
}
END_TEST

UNIT_SUITE("base", durations_follow_one_grammar, sizes_and_counts_read_as_people_write_them,
           text_is_made_safe_and_marked_where_cut, a_cursor_never_reads_past_its_end,
           interned_keys_keep_their_ids_as_the_table_grows,
           keys_appended_lazily_are_found_by_the_next_addition)
