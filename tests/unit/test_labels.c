/* Custom labels and attributes, along the way from the collector's feed to a file. */
#include "history_support.h"
#include "profile/downsample.h"
#include "profile/encoding.h"
#include "profile/filter.h"
#include "profile/key_values.h"
#include "profile/merge.h"
#include "server/accumulator.h"
#include "store/block.h"

#define ODD_KEY "a=b&c %41"
#define AUTO_ACCUMULATOR __attribute__((cleanup(accumulator_deinit)))

static const struct selector everything;

/* A row's weight is its number, from which its pid, frame, tenant and trace id follow. */
static void add_request(struct profile *profile, unsigned number)
{
	AUTO_BUFFER struct buffer custom = {0};
	AUTO_BUFFER struct buffer attributes = {0};
	AUTO_FREE char *trace = format_text("%032x", number);
	struct frame frame = {.name = profile_add_string(profile, "work"),
	                      .kind = number % 5 ? FRAME_NATIVE : FRAME_KERNEL};
	uint32_t id = profile_add_frame(profile, &frame);
	struct labels labels = {{1 + number % 2}};

	key_values_add(&custom, ODD_KEY, "é&=+");
	key_values_add(&custom, "tenant", number % 3 ? "a" : "b");
	labels.value[LABEL_CUSTOM] = profile_add_string(profile, buffer_text(&custom));
	if (number % 7)
		key_values_add(&attributes, "trace_id", trace);
	profile_add_row(profile,
	                (struct row){ORIGIN + number * MILLISECOND,
	                             profile_add_stack(profile, &id, 1),
	                             profile_add_labels(profile, &labels), 1, number,
	                             profile_add_attributes(profile, buffer_text(&attributes))});
}

static void set_requests(struct profile *profile, unsigned first, unsigned count)
{
	profile->rows.count = profile->attributes.size = 0;
	for (unsigned number = first; number < first + count; number++)
		add_request(profile, number);
}

static void assert_value(const char *pairs, const char *key, const char *expected)
{
	AUTO_FREE char *value = key_values_find(pairs, key);

	ck_assert_pstr_eq(value, expected);
}

static void assert_requests(const struct profile *profile, size_t count, bool have_traces)
{
	ck_assert_uint_eq(profile->rows.count, count);
	for (size_t i = 0; i < count; i++) {
		const struct row *row = &profile->rows.items[i];
		unsigned number = row->weight;
		AUTO_FREE char *trace = format_text("%032x", number);
		const char *custom = profile_string(
			profile, profile_labels(profile, row->labels)->value[LABEL_CUSTOM]);
		assert_value(custom, "tenant", number % 3 ? "a" : "b");
		assert_value(custom, ODD_KEY, "é&=+");
		assert_value(profile_attributes(profile, row), "trace_id",
		             have_traces && number % 7 ? trace : NULL);
	}
}

/* Batches of 100 requests, by way of the feed's messages. */
static void gather(struct accumulator *accumulator, unsigned batches, size_t ceiling)
{
	AUTO(profile_destroy) struct profile *sent = profile_create(PROFILE_CPU);
	AUTO(profile_destroy) struct profile *received = profile_create(PROFILE_CPU);
	struct dictionary_mark mark = {0};
	struct error error;

	accumulator_init(accumulator, PROFILE_CPU, &everything, ceiling);
	for (unsigned i = 0; i < batches; i++) {
		AUTO_BUFFER struct buffer message = {0};
		set_requests(sent, 1 + 100 * i, 100);
		profile_encode_additions(sent, &mark, &message);
		ck_assert_int_eq(
			profile_decode_additions(received, message.data, message.size, &error), 0);
		accumulator_add(accumulator, received, &(struct id_list){0});
	}
	ck_assert_uint_lt(profile_memory(received), 32 * KIB);
}

START_TEST(pairs_take_any_key_and_stay_text)
{
	AUTO_BUFFER struct buffer pairs = {0};
	AUTO_FREE char *large = format_text("%04090d", 0);

	ck_assert(key_values_add(&pairs, "tenant", "\x1b[0m") && key_values_add(&pairs, "ten", ""));
	ck_assert(!key_values_add(&pairs, "large", large));
	assert_value(buffer_text(&pairs), "tenant", "?[0m");
	assert_value(buffer_text(&pairs), "ten", "");
	assert_value(buffer_text(&pairs), "large", NULL);
	assert_value("&&a&b=%00%", "a", NULL);
	assert_value("&&a&b=%00%", "b", "?%");
}
END_TEST

START_TEST(both_pass_the_feed_a_merge_filters_and_a_file)
{
	AUTO_ACCUMULATOR struct accumulator accumulator;
	AUTO(profile_destroy) struct profile *merged = profile_create(PROFILE_CPU);
	AUTO(profile_destroy) struct profile *decoded = NULL;
	AUTO_BUFFER struct buffer file = {0};
	struct error error;

	gather(&accumulator, 3, MIB);
	assert_requests(accumulator.profile, 300, true);
	ck_assert_uint_lt(accumulator.profile->strings.count, 10);

	set_requests(merged, 301, 100);
	ck_assert_int_eq(profile_merge(merged, accumulator.profile, &error), 0);
	profile_relabel(merged, LABEL_HOST, "web1");
	profile_select(merged, &(struct selector){.pids = {(uint32_t[]){2}, 1}});
	AUTO(profile_destroy)
	struct profile *filtered = profile_filter(merged, &(struct filter){.user_only = true});
	profile_encode(filtered, &file);
	ck_assert_int_eq(profile_decode(file.data, file.size, &decoded, &error), 0);
	assert_requests(decoded, 160, true);
}
END_TEST

START_TEST(attributes_go_first_when_memory_is_short)
{
	AUTO_ACCUMULATOR struct accumulator accumulator;
	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_CPU);
	double samples = 0;

	set_requests(profile, 1, 1000);
	ck_assert(profile_fit(profile, profile_memory(profile) - 1));
	assert_requests(profile, 1000, false);
	ck_assert(has_note(profile, "trace ids"));

	gather(&accumulator, 500, 64 * KIB);
	ck_assert_uint_lt(profile_memory(accumulator.profile), 96 * KIB);
	for (size_t i = 0; i < accumulator.profile->rows.count; i++)
		samples += accumulator.profile->rows.items[i].count;
	ck_assert_double_eq(samples, 50000);
}
END_TEST

START_TEST(history_keeps_custom_labels)
{
	AUTO(profile_destroy) struct profile *batch = profile_create(PROFILE_CPU);

	enter_scratch_folder();
	struct history *history = OPEN();
	set_requests(batch, 1, 100);
	history_add(history, batch);
	for (int round = 0; round < 2; round++) {
		AUTO(profile_destroy)
		struct profile *got =
			ask(history, (struct history_query){.range = ALL_TIME, .keep_times = true});
		assert_requests(got, 100, false);
		history_close(history);
		history = round == 0 ? OPEN() : NULL;
	}
}
END_TEST

static struct profile *ask_for_trace(struct history *history, unsigned number)
{
	struct selector selector = {0};

	selector.labels.ids.trace[15] = number;
	return ask(history, (struct history_query){.range = ALL_TIME, .selector = &selector});
}

START_TEST(history_keeps_trace_ids_until_it_rolls_up)
{
	AUTO(profile_destroy) struct profile *batch = profile_create(PROFILE_CPU);

	enter_scratch_folder();
	struct history *history = OPEN("exact_age=1h");
	for (unsigned first = 1; first < 200; first += 100) {
		set_requests(batch, first, 100);
		profile_cover(batch,
		              after_origin(first * MILLISECOND, (first + 100) * MILLISECOND));
		history_add(history, batch);
		history_settle(history);
		batch->covered.count = 0;
	}
	/* The two saves are merged once their minute is over, and rolled up after the hour. */
	for (int64_t age = 10 * MINUTE; age <= 80 * MINUTE; age += 35 * MINUTE) {
		batch->rows.count = batch->covered.count = 0;
		profile_cover(batch, after_origin(age, age + SECOND));
		history_add(history, batch);
		history_settle(history);

		bool is_exact = age < HOUR;
		AUTO(profile_destroy) struct profile *one = ask_for_trace(history, 150);
		ck_assert_double_eq(totals_of(one, false).weight, is_exact ? 150 : 0);
		ck_assert(has_note(one, "no trace ids") == !is_exact);
		AUTO(profile_destroy)
		struct profile *all = ask(
			history, (struct history_query){.range = ALL_TIME, .keep_traces = true});
		ck_assert_double_eq(totals_of(all, false).count, 200);
		if (is_exact)
			ck_assert_uint_gt(all->rows.count, 170);
		else
			ck_assert_uint_eq(all->attributes.size, 0);
	}
	history_close(history);
}
END_TEST

START_TEST(trace_ids_do_not_enter_the_dictionary)
{
	AUTO(profile_destroy) struct profile *batch = profile_create(PROFILE_CPU);
	AUTO(dictionary_destroy) struct dictionary *dictionary = dictionary_create(1);
	size_t first_size = 0;

	for (unsigned first = 1; first < 50000; first += 1000) {
		AUTO_BLOCK_LIST struct block_list blocks = {0};
		set_requests(batch, first, 1000);
		block_list_import(&blocks, dictionary, batch, NULL, 1);
		ck_assert_uint_gt(blocks.items[0].traces.size, 0);
		first_size = first_size ?: dictionary_memory(dictionary);
	}
	ck_assert_uint_eq(dictionary_memory(dictionary), first_size);
}
END_TEST

UNIT_SUITE("labels", history_keeps_trace_ids_until_it_rolls_up,
           trace_ids_do_not_enter_the_dictionary, pairs_take_any_key_and_stay_text,
           both_pass_the_feed_a_merge_filters_and_a_file, attributes_go_first_when_memory_is_short,
           history_keeps_custom_labels)
