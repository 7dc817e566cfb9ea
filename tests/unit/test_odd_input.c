/* What the targets in tests/fuzz have found, each cut down to its cause. */
#include <sys/socket.h>

#include "base/clock.h"
#include "base/packet.h"
#include "base/text.h"
#include "process/procfs.h"
#include "profile/encoding.h"
#include "random_profile.h"
#include "store/answer.h"
#include "unit.h"

static struct profile *read_text(const char *text)
{
	return read_back(&(struct buffer){(uint8_t *)text, strlen(text)});
}

START_TEST(a_name_cannot_make_folded_text_pass_for_another_format)
{
	static const char *const names[] = {"a 1 2.5: b", "<?xml", "{\"", "@[", "Attaching x"};

	for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
		AUTO_FREE char *text = format_text("%s;work 12\nshop;main 3\n", names[i]);
		AUTO(profile_destroy) struct profile *profile = read_text(text);

		ck_assert_msg(profile && profile->rows.count == 2, "%s", names[i]);
		ck_assert_double_eq(profile->rows.items[0].count, 12);
	}
}
END_TEST

START_TEST(a_cut_line_of_the_maps_is_not_read_past_its_end)
{
	static const char whole[] = "55d000-55e000 r-xp 0000000000001000 fd:01 1234 /bin/app";

	for (size_t length = 0; length < sizeof(whole); length++) {
		AUTO_FREE char *line = strndup(whole, length);
		struct process_event mapping;

		ck_assert_int_eq(procfs_parse_mapping(line, &mapping), strchr(line, ':') != NULL);
	}
}
END_TEST

START_TEST(an_empty_packet_does_not_leak_its_descriptor)
{
	int ends[2], fd;
	char byte;

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	ck_assert_int_eq(packet_send(ends[0], NULL, 0, ends[0]), 0);
	ck_assert_int_eq(packet_receive(ends[1], &byte, 1, &fd), -EBADMSG);
	ck_assert_int_eq(close(fd), 0);
	close(ends[0]);
	ck_assert_int_eq(packet_receive(ends[1], &byte, 1, &fd), -EPIPE);
}
END_TEST

static bool survives_encoding(const struct profile *profile)
{
	AUTO_BUFFER struct buffer bytes = {0};

	profile_encode(profile, &bytes);
	AUTO(profile_destroy) struct profile *again = read_back(&bytes);
	return again;
}

START_TEST(a_saved_weight_cannot_be_negative_or_near_infinity)
{
	AUTO(profile_destroy) struct profile *profile = random_profile(0);
	double *weight = &profile->rows.items[0].weight;

	*weight = 1e25;
	ck_assert(survives_encoding(profile));
	*weight = -0.5;
	ck_assert(!survives_encoding(profile));
	*weight = 1e300;
	ck_assert(!survives_encoding(profile));
}
END_TEST

/* NULL if the block is refused. */
static struct profile *answer_from(struct block *block)
{
	AUTO_BUFFER struct buffer bytes = {0};
	AUTO_BLOCK_READER struct block_reader reader = {0};
	AUTO_ANSWER struct answer answer;
	struct error error;

	answer_init(&answer, &(struct history_query){PROFILE_CPU, {0, INT64_MAX}});
	answer_use(&answer, dictionary_create(0));
	block_encode(block, &bytes);
	if (!block_reader_open(&reader, &block->key, cursor_over(bytes.data, bytes.size), false))
		return NULL;
	ck_assert_int_eq(answer_add(&answer, &reader, &error), 0);
	return answer_finish(&answer);
}

START_TEST(stored_weights_do_not_sum_to_less_than_nothing)
{
	AUTO_BLOCK struct block block = block_for_window((struct block_key){LEVEL_FINE});

	for (uint32_t i = 0; i < 3; i++)
		VECTOR_PUSH(block.rows, (struct block_row){i / 2, .count = 1, INT64_C(1) << 62});

	AUTO(profile_destroy) struct profile *profile = answer_from(&block);
	ck_assert_double_eq(profile->rows.items[0].weight, 3 * 0x1p62);
}
END_TEST

START_TEST(a_block_from_the_end_of_time_or_with_a_negative_period_is_refused)
{
	const struct block_key keys[] = {{LEVEL_FINE, {INT64_MAX - HOUR}},
	                                 {LEVEL_FINE, .period = -1}};

	for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
		AUTO_BLOCK struct block block = block_for_window(keys[i]);

		VECTOR_PUSH(block.rows, (struct block_row){.count = 1});
		ck_assert_ptr_null(answer_from(&block));
	}
}
END_TEST

UNIT_SUITE("odd input", an_empty_packet_does_not_leak_its_descriptor,
           a_saved_weight_cannot_be_negative_or_near_infinity,
           stored_weights_do_not_sum_to_less_than_nothing,
           a_block_from_the_end_of_time_or_with_a_negative_period_is_refused,
           a_name_cannot_make_folded_text_pass_for_another_format,
           a_cut_line_of_the_maps_is_not_read_past_its_end)
