#include "base/clock.h"
#include "collector/streams.h"
#include "profile/encoding.h"
#include "profile/merge.h"
#include "profile/quality.h"
#include "profile/select.h"
#include "sample/bpf/shared.h"
#include "unit.h"

static uint32_t add_frame(struct profile *profile, const char *name, enum frame_kind kind,
                          enum gap_reason gap)
{
	struct frame frame = {.address = 0x40,
	                      .name = profile_add_string(profile, name),
	                      .kind = kind,
	                      .gap = gap};

	frame.module = profile_add_module(profile, "/bin/program", "abcd");
	return profile_add_frame(profile, &frame);
}

static void add(struct profile *profile, uint32_t pid, double count, uint32_t root, uint32_t leaf)
{
	struct labels labels = {.value[LABEL_PID] = pid};

	profile_add_row(
		profile,
		(struct row){SECOND,
	                     profile_add_stack(profile, (uint32_t[]){root, leaf}, leaf ? 2 : 1),
	                     profile_add_labels(profile, &labels), count, count * 10});
}

static struct profile *example(void)
{
	struct profile *profile = profile_create(PROFILE_CPU);
	uint32_t entry = add_frame(profile, "main", FRAME_NATIVE, GAP_NONE);
	uint32_t unnamed = add_frame(profile, "program+0x40", FRAME_NATIVE, GAP_NO_SYMBOL);
	uint32_t kernel = add_frame(profile, "schedule", FRAME_KERNEL, GAP_NONE);

	add(profile, 1, 5, entry, kernel);
	add(profile, 2, 2.5, profile_add_marker(profile, GAP_BAD_FRAME), unnamed);
	add(profile, 2, 1, profile_add_marker(profile, GAP_IN_EXEC), kernel);
	add(profile, 3, 7, kernel, 0);
	add(profile, 0, 4, profile_add_marker(profile, GAP_RING_FULL), 0);
	profile_cover(profile, (struct span){0, 2 * SECOND});
	return profile;
}

static struct quality quality_of(const struct profile *profile)
{
	struct quality quality = {0};

	quality_add(&quality, profile);
	return quality;
}

START_TEST(samples_without_a_user_stack_stand_outside_the_percentage)
{
	AUTO(profile_destroy) struct profile *profile = example();
	struct quality quality = quality_of(profile);

	ck_assert_double_eq(quality.samples, 15.5);
	ck_assert_double_eq(quality.lost, 4);
	ck_assert_double_eq(quality.complete, 5);
	ck_assert_double_eq(quality.truncated, 2.5);
	ck_assert_double_eq(quality.frames_unnamed, 2.5);
	ck_assert_double_eq(quality.by_gap[GAP_BAD_FRAME], 2.5);
}
END_TEST

START_TEST(lost_samples_go_beside_a_selection)
{
	AUTO(profile_destroy) struct profile *profile = example();
	struct selector selector = {0};
	struct error error;

	ck_assert_int_eq(
		option_set(option_find(&selector_options, "PID"), &selector, "1, 3-4", &error), 0);
	profile_select(profile, &selector);
	ck_assert_double_eq(quality_of(profile).samples, 12);
	ck_assert_double_eq(quality_of(profile).lost, 4);
	ck_assert_double_eq(quality_of(profile).lost_host_wide, 4);
	const char *wrong[][2] = {{"pid", "1-"},
	                          {"pid", "x"},
	                          {"pid", "1-9999"},
	                          {"comm", "("},
	                          {"comm", "((a{99}){99}){99}"},
	                          {"comm", "(a*)\\1"}};
	for (size_t i = 0; i < ARRAY_LENGTH(wrong); i++)
		ck_assert_int_eq(option_set(option_find(&selector_options, wrong[i][0]), &selector,
		                            wrong[i][1], &error),
		                 -EINVAL);
	options_deinit(&selector_options, &selector);
}
END_TEST

START_TEST(encoding_loses_nothing_and_refuses_damage)
{
	AUTO(profile_destroy) struct profile *profile = example();
	AUTO(profile_destroy) struct profile *decoded = NULL;
	AUTO_BUFFER struct buffer first = {0};
	AUTO_BUFFER struct buffer second = {0};
	struct error error;

	profile_encode(profile, &first);
	ck_assert_int_eq(profile_decode(first.data, first.size, &decoded, &error), 0);
	ck_assert_mem_eq(decoded->rows.items, profile->rows.items,
	                 profile->rows.count * sizeof(struct row));
	profile_encode(decoded, &second);
	ck_assert_mem_eq(first.data, second.data, first.size);
	for (size_t size = 0; size < first.size; size++)
		ck_assert_int_lt(profile_decode(first.data, size, &decoded, &error), 0);
	first.data[4] = PROFILE_VERSION + 1;
	ck_assert_int_eq(profile_decode(first.data, first.size, &decoded, &error), -ENOTSUP);
}
END_TEST

START_TEST(late_names_reach_only_unnamed_frames)
{
	AUTO(profile_destroy) struct profile *profile = example();
	AUTO(profile_destroy) struct profile *names = profile_create(PROFILE_CPU);

	add_frame(names, "found_later", FRAME_NATIVE, GAP_NONE);
	ck_assert_uint_eq(profile_amend(profile, names), 1);
	ck_assert_double_eq(quality_of(profile).frames_unnamed, 0);
	ck_assert_str_eq(profile_string(profile, profile_frame(profile, 1)->name), "main");
}
END_TEST

START_TEST(a_clock_step_splits_coverage_and_moves_only_later_samples)
{
	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_CPU);
	struct streams streams;

	streams_init(&streams);
	streams.offset -= HOUR;
	int64_t before = streams.offset;
	stream_open(&streams.all[0], PROFILE_CPU, 10, (struct span){0, INT64_MAX});
	streams_cover(&streams, 5 * SECOND);
	ck_assert(streams_follow_clock(&streams, 5 * SECOND));
	ck_assert(!streams_follow_clock(&streams, 6 * SECOND));
	streams_add(&streams, &(struct raw_sample){.time = 4 * SECOND, .streams = 1},
	            (struct row){0});
	streams_add(&streams, &(struct raw_sample){.time = 6 * SECOND, .streams = 1},
	            (struct row){0});
	streams_cover(&streams, 8 * SECOND);
	streams.all[0].lost = (struct dropped){7, 70};
	stream_move_rows(&streams.all[0], profile);

	ck_assert_uint_eq(profile->covered.count, 2);
	ck_assert_int_eq(profile_duration(profile), 8 * SECOND);
	ck_assert_int_eq(profile->rows.items[0].time, before + 4 * SECOND);
	ck_assert_int_eq(profile->rows.items[1].time, streams.offset + 6 * SECOND);
	ck_assert_double_eq(quality_of(profile).lost, 7);
	stream_close(&streams.all[0]);
}
END_TEST

START_TEST(the_shared_timer_is_thinned_to_each_rate)
{
	AUTO_FREE struct control *control = NEW(struct control);
	struct credits credits = {0};
	const int rates[] = {0, 999, 99, 1};
	int taken[ARRAY_LENGTH(rates)] = {0};

	for (int stream = 1; stream < 4; stream++)
		control->periods[stream] = SECOND / rates[stream];
	for (int tick = 0; tick < 100 * 999; tick++) {
		uint32_t due = streams_due(control, &credits, 0xe, SECOND / 999);
		for (int stream = 1; stream < 4; stream++)
			taken[stream] += due >> stream & 1;
	}
	for (int stream = 1; stream < 4; stream++)
		ck_assert_int_le(abs(taken[stream] - 100 * rates[stream]), 1);
}
END_TEST

UNIT_SUITE("profile", samples_without_a_user_stack_stand_outside_the_percentage,
           lost_samples_go_beside_a_selection, encoding_loses_nothing_and_refuses_damage,
           late_names_reach_only_unnamed_frames,
           a_clock_step_splits_coverage_and_moves_only_later_samples,
           the_shared_timer_is_thinned_to_each_rate)
