#include <sys/stat.h>

#include "history_support.h"
#include "host/memory_limit.h"
#include "model/budget.h"
#include "profile/downsample.h"
#include "profile/quality.h"

#define LIMIT (64 * KIB)

/* One sample a millisecond. Every other one is in function 0, of process 1. */
static struct profile *sampled(unsigned samples, unsigned functions, unsigned processes)
{
	struct profile *profile = profile_create(PROFILE_CPU);

	for (unsigned i = 0; i < samples; i++) {
		unsigned turn = i % 2 ? i / 2 : 0;
		AUTO_FREE char *name = format_text("function_%u", turn % functions);
		uint32_t frame = profile_add_frame(
			profile, &(struct frame){.name = profile_add_string(profile, name)});
		struct labels labels = {{[LABEL_PID] = 1 + turn % processes,
		                         [LABEL_COMM] = profile_add_string(profile, "server")}};
		profile_add_row(profile, (struct row){ORIGIN + i * MILLISECOND,
		                                      profile_add_stack(profile, &frame, 1),
		                                      profile_add_labels(profile, &labels), 1, 10});
	}
	return profile;
}

static double count_in(const struct profile *profile, const char *leaf)
{
	double count = 0;

	for (size_t i = 0; i < profile->rows.count; i++) {
		struct stack stack = profile_stack(profile, profile->rows.items[i].stack);
		uint32_t name = profile_frame(profile, stack.frames[stack.depth - 1])->name;
		if (strcmp(profile_string(profile, name), leaf) == 0)
			count += profile->rows.items[i].count;
	}
	return count;
}

static void fit(struct profile *profile)
{
	double samples = profile->rows.count;

	ck_assert(profile_fit(profile, LIMIT));
	ck_assert_uint_le(profile_memory(profile), LIMIT);
	ck_assert(profile->info.is_downsampled);
	ck_assert_double_eq(totals_of(profile, false).count, samples);
	ck_assert_double_eq(totals_of(profile, false).weight, 10 * samples);
	ck_assert_double_ge(count_in(profile, "function_0"), samples / 2);
	for (size_t i = 0; i < profile->rows.count; i++)
		ck_assert(
			profile_labels(profile, profile->rows.items[i].labels)->value[LABEL_COMM]);
}

START_TEST(a_profile_that_fits_is_left_alone)
{
	AUTO(profile_destroy) struct profile *profile = sampled(100, 10, 10);

	profile_add_note(profile, "a note only says: " RAISE_THE_CEILING);
	ck_assert(!profile_fit(profile, LIMIT));
	ck_assert(!profile->info.is_downsampled);
	ck_assert_uint_eq(profile->rows.count, 100);
}
END_TEST

START_TEST(a_long_profile_loses_only_its_exact_times)
{
	AUTO(profile_destroy) struct profile *profile = sampled(50000, 5, 5);

	fit(profile);
	ck_assert(has_note(profile, "times were rounded"));
	ck_assert_double_eq(count_in(profile, "[over budget]"), 0);
}
END_TEST

START_TEST(the_lightest_stacks_go_first)
{
	AUTO(profile_destroy) struct profile *profile = sampled(20000, 10000, 1);

	fit(profile);
	ck_assert_double_gt(count_in(profile, "[over budget]"), 5000);
	ck_assert_uint_gt(profile->stacks.count, 50);
}
END_TEST

START_TEST(countless_processes_lose_their_ids_and_keep_their_names)
{
	AUTO(profile_destroy) struct profile *profile = sampled(20000, 10000, 10000);

	fit(profile);
	ck_assert(has_note(profile, "lost some of their labels"));
}
END_TEST

static double count_selected(const char *pid, const char *comm)
{
	AUTO(profile_destroy) struct profile *profile = sampled(20000, 10000, 10000);
	struct selector selector = {0};

	fit(profile);
	if (pid)
		ck_assert_int_eq(
			option_id_list.parse(NULL, pid, &selector.pids, &(struct error){0}), 0);
	ck_assert_int_eq(option_pattern.parse(NULL, comm, &selector.comm, &(struct error){0}), 0);
	profile_select(profile, &selector);
	options_deinit(&selector_options, &selector);
	/* Without its pid, a sample can only be shown beside the selection. */
	return pid ? profile_sum_losses(profile).count : totals_of(profile, false).count;
}

START_TEST(samples_that_lost_their_ids_are_still_selected_by_their_names)
{
	ck_assert_double_eq(count_selected(NULL, "server"), 20000);
	ck_assert_double_eq(count_selected(NULL, "client"), 0);
	ck_assert_double_gt(count_selected("20000", "server"), 0);
}
END_TEST

START_TEST(no_room_at_all_still_keeps_the_total)
{
	AUTO(profile_destroy) struct profile *profile = sampled(2000, 100, 100);

	profile_fit(profile, 0);
	ck_assert_uint_eq(profile->rows.count, 1);
	ck_assert_double_eq(count_in(profile, "[over budget]"), 2000);
}
END_TEST

static double heaviest_row(const struct profile *profile)
{
	double most = 0;

	for (size_t i = 0; i < profile->rows.count; i++)
		if (!stack_is_lost(profile, profile->rows.items[i].stack))
			most = MAX(most, profile->rows.items[i].count);
	return most;
}

START_TEST(a_wide_history_is_answered_within_a_room_and_with_its_totals)
{
	const struct budget_host machine = {2};
	AUTO_HOST struct generated_host host =
		generated_host((struct host_shape){32, 49, 50, 2, .stacks = 60000});
	struct history_query query = {PROFILE_CPU, ALL_TIME};

	enter_scratch_folder();
	/* Each start has a dictionary of its own. */
	for (int minute = 0; minute < 3; minute++) {
		struct history *history = OPEN();
		feed(history, &host, after_origin(minute * MINUTE, (minute + 1) * MINUTE), MINUTE);
		history_close(history);
	}

	struct history *history = OPEN();
	AUTO(profile_destroy) struct profile *whole = ask(history, query);
	budget_set(machine, budget_least(machine));
	AUTO(profile_destroy) struct profile *coarse = ask(history, query);
	ck_assert_uint_gt(profile_memory(whole), budget_answer_slot() / 2);
	ck_assert_uint_lt(profile_memory(coarse), budget_answer_slot() / 2);
	ck_assert(has_note(coarse, RAISE_THE_CEILING) && coarse->info.is_downsampled);
	ck_assert_double_eq(totals_of(coarse, false).count, totals_of(whole, false).count);
	ck_assert_double_eq(totals_of(coarse, false).weight, totals_of(whole, false).weight);
	ck_assert_double_ge(heaviest_row(coarse), heaviest_row(whole));

	struct profile *timed = NULL;
	struct error error;
	bool is_short = false;
	query.keep_times = true;
	query.is_short_of_memory = &is_short;
	ck_assert_int_eq(history_query(history, &query, &timed, &error), -E2BIG);
	ck_assert(is_short && strstr(error.message, RAISE_THE_CEILING));

	/* Where the query's own ceiling is the lower one, more memory would not help. */
	query.max_bytes = budget_answer_slot() / 8;
	ck_assert_int_eq(history_query(history, &query, &timed, &error), -E2BIG);
	ck_assert(!is_short && !strstr(error.message, RAISE_THE_CEILING));
	budget_set(machine, MIB * MIB);
	ck_assert_int_eq(history_query(history, &query, &timed, &error), -E2BIG);
	ck_assert(!is_short && !strstr(error.message, RAISE_THE_CEILING));
	history_close(history);
}
END_TEST

START_TEST(the_default_follows_the_host)
{
	const size_t none = SIZE_MAX / MIB;
	const struct {
		int cpus;
		size_t memory, limit, ceiling; /* In MiB. */
	} hosts[] = {
		{1, 512, none, 256},  {2, 2048, none, 1024},     {8, 16384, none, 3394},
		{8, 16384, 512, 384}, {64, 262144, none, 12508}, {2, 16384, 32, 90},
	};

	for (size_t i = 0; i < ARRAY_LENGTH(hosts); i++)
		ck_assert_uint_eq(budget_default((struct budget_host){hosts[i].cpus},
		                                 hosts[i].memory * MIB, hosts[i].limit * MIB),
		                  hosts[i].ceiling * MIB);
	for (struct budget_host host = {1, true}; host.cpus <= 1024; host.cpus *= 2)
		for (size_t memory = 32 * MIB; memory < MIB * MIB; memory *= 2)
			ck_assert_uint_ge(budget_default(host, memory, memory), budget_least(host));
}

static void write_limit(const char *folder, const char *file, const char *text)
{
	AUTO_FREE char *path = format_text("%s/%s", folder, file);

	mkdir(folder, 0700);
	AUTO(fclose) FILE *out = fopen(path, "w");
	fputs(text, out);
}

/* No host has both versions of the memory controller, so plain files stand in for them. */
START_TEST(the_lowest_limit_above_a_cgroup_counts)
{
	enter_scratch_folder();
	write_limit("slice", "memory.max", "3000\n");
	write_limit("slice/unit", "memory.max", "max\n");
	write_limit("slice/slow", "memory.high", "2000\n");
	write_limit("memory", "memory.limit_in_bytes", "5000\n");
	ck_assert_uint_eq(cgroup_memory_limit("0::/slice/unit\n", "."), 3000);
	ck_assert_uint_eq(cgroup_memory_limit("0::/slice/slow\n", "."), 2000);
	ck_assert_uint_eq(cgroup_memory_limit("0::/\n", "slice"), 3000);
	ck_assert_uint_eq(cgroup_memory_limit("0::/slice2\n", "."), SIZE_MAX);
	ck_assert_uint_eq(cgroup_memory_limit("5:cpu:/slice\n4:memory:/docker/ab\n0::/\n", "."),
	                  5000);
	ck_assert_uint_eq(cgroup_memory_limit("", "."), SIZE_MAX);
}

UNIT_SUITE("ceiling", a_profile_that_fits_is_left_alone, a_long_profile_loses_only_its_exact_times,
           the_lightest_stacks_go_first, countless_processes_lose_their_ids_and_keep_their_names,
           samples_that_lost_their_ids_are_still_selected_by_their_names,
           no_room_at_all_still_keeps_the_total,
           a_wide_history_is_answered_within_a_room_and_with_its_totals,
           the_default_follows_the_host, the_lowest_limit_above_a_cgroup_counts)
