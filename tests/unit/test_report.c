#include <fcntl.h>
#include <jansson.h>
#include <math.h>

#include "base/text.h"
#include "profile/service.h"
#include "random_profile.h"
#include "report/pprof.pb-c.h"
#include "report/write/pprof.h"
#include "report/write/svg/flame.h"
#include "unit.h"

#define SEEDS 90

/* Writes each seed's profile in one way, reads it back, and compares both in another way. */
static void assert_survives(const char *saved_as, const char *compared_as)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		AUTO(profile_destroy) struct profile *profile = random_profile(seed);
		AUTO_BUFFER struct buffer saved = written(profile, saved_as);
		AUTO(profile_destroy) struct profile *again = read_back(&saved);
		ck_assert_msg(again, "seed %u was refused", seed);
		AUTO_BUFFER struct buffer expected = written(profile, compared_as);
		AUTO_BUFFER struct buffer got = written(again, compared_as);
		ck_assert_uint_gt(expected.size, 0);
		ck_assert_msg(got.size == expected.size &&
		                      !memcmp(got.data, expected.data, got.size),
		              "seed %u: %s does not preserve %s", seed, saved_as, compared_as);
	}
}

START_TEST(ember_preserves_everything)
{
	assert_survives("format=ember", "format=ember");
}

START_TEST(pprof_preserves_stacks_lines_labels_values_and_duration)
{
	assert_survives("format=pprof",
	                "by=pid,tid,cgroup,unit,container,pod,host,state&lines=1&annotate=1");
	assert_survives("format=pprof", "value=count");
	assert_survives("format=pprof", "format=top&limit=0");
}

START_TEST(folded_preserves_stacks_values_and_kinds)
{
	assert_survives("format=folded", "format=folded");
	assert_survives("annotate=1&lines=1", "annotate=1&lines=1");
}

START_TEST(perf_script_preserves_stacks_values_and_ids)
{
	assert_survives("format=perf-script", "by=cpu&annotate=1");
}

START_TEST(perf_script_preserves_times)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		AUTO(profile_destroy) struct profile *profile = random_profile(seed);
		AUTO_BUFFER struct buffer saved = written(profile, "format=perf-script");
		AUTO(profile_destroy) struct profile *again = read_back(&saved);
		uint64_t difference = 0;
		ck_assert_uint_eq(again->rows.count, profile->rows.count);
		for (size_t i = 0; i < again->rows.count; i++) {
			difference += again->rows.items[i].time - profile->rows.items[i].time;
			ck_assert(i == 0 ||
			          again->rows.items[i].time >= again->rows.items[i - 1].time);
		}
		ck_assert_uint_eq(difference, 0);
	}
}

START_TEST(perf_script_spreads_summed_samples_over_their_step)
{
	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_CPU);

	profile->info.resolution = 1000000000;
	profile_add_row(profile, (struct row){.time = 5000000000, .count = 2, .weight = 200});
	AUTO_BUFFER struct buffer text = written(profile, "format=perf-script");
	ck_assert_str_eq(buffer_text(&text), "[unknown] 0/0 5.000000: 100 cpu-clock:\n\n"
	                                     "[unknown] 0/0 5.500000: 100 cpu-clock:\n\n");
}

START_TEST(folded_lines_are_distinct_and_in_byte_order)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		AUTO(profile_destroy) struct profile *profile = random_profile(seed);
		AUTO_BUFFER struct buffer text = written(profile, "by=none&lines=1");
		const char *previous = "";
		for (char *rest = buffer_text(&text), *line; *(line = strsep(&rest, "\n"));
		     previous = line) {
			/* Against a sibling whose name goes on with a space and a digit, the count
			 * would decide. */
			size_t stack_length =
				strrchr(previous, ' ') ? strrchr(previous, ' ') - previous + 1 : 0;
			bool is_tie = stack_length && !strncmp(previous, line, stack_length);
			ck_assert_msg(is_tie ? strchr(line + stack_length, ' ') != NULL
			                     : strcmp(previous, line) < 0,
			              "seed %u: '%s' then '%s'", seed, previous, line);
		}
	}
}

START_TEST(frames_are_spelt_as_the_manual_says)
{
	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_CPU);
	uint32_t file = profile_add_string(profile, "/src/a.c");
	const struct frame frames[] = {
		{.name = profile_add_string(profile, "outer"), .file = file, .line = 3},
		{.name = profile_add_string(profile, "inner"),
	         .file = file,
	         .line = 9,
	         .kind = FRAME_INLINED},
		{.name = profile_add_string(profile, "A.run (a.py)"),
	         .line = 12,
	         .kind = FRAME_INTERPRETED},
		{.name = profile_add_string(profile, "vfs_read"), .kind = FRAME_KERNEL},
	};
	uint32_t ids[ARRAY_LENGTH(frames)];
	uint32_t lost = profile_add_marker(profile, GAP_RING_FULL);
	struct labels labels = {0};

	for (size_t i = 0; i < ARRAY_LENGTH(frames); i++)
		ids[i] = profile_add_frame(profile, &frames[i]);
	labels.value[LABEL_COMM] = profile_add_string(profile, "app");
	profile_add_row(profile, (struct row){0, profile_add_stack(profile, ids, ARRAY_LENGTH(ids)),
	                                      profile_add_labels(profile, &labels), 2});
	profile_add_row(profile, (struct row){0, profile_add_stack(profile, &lost, 1), 0, 5});

	const char *const cases[][2] = {
		{"by=comm", "[lost] 5\napp;outer;A.run (a.py);vfs_read 2\n"},
		{"lines=1&annotate=1", "[lost] 5\napp;outer (a.c:3);inner (a.c:9)_[i];A.run "
	                               "(a.py:12)_[j];vfs_read_[k] 2\n"},
		{"user-only=1&by=unit", "[lost] 5\n[no unit];outer;A.run (a.py) 2\n"},
		{"kernel-only=1&reverse=1", "[lost] 5\nvfs_read;app 2\n"},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		AUTO_BUFFER struct buffer text = written(profile, cases[i][0]);
		ck_assert_str_eq(buffer_text(&text), cases[i][1]);
	}
}

/* An ember file may hold the empty string under any id. */
START_TEST(names_that_are_empty_get_a_stand_in)
{
	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_CPU);
	uint32_t empty = intern_append(&profile->strings, "", 0);
	uint32_t frame = profile_add_frame(
		profile, &(struct frame){.name = empty, .line = 1, .kind = FRAME_INTERPRETED});
	struct labels labels = {0};

	labels.value[LABEL_COMM] = empty;
	profile_add_row(profile, (struct row){0, profile_add_stack(profile, &frame, 1),
	                                      profile_add_labels(profile, &labels), 1});
	AUTO_BUFFER struct buffer text = written(profile, "lines=1");
	ck_assert_str_eq(buffer_text(&text), "[no comm];[unknown] 1\n");
}

static void free_pprof(Pprof__Profile *profile)
{
	pprof__profile__free_unpacked(profile, NULL);
}
DEFINE_CLEANUP(Pprof__Profile *, free_pprof)

START_TEST(pprof_keeps_the_rules_of_parca_and_pyroscope)
{
	AUTO(profile_destroy) struct profile *profile = random_profile(0);
	AUTO_BUFFER struct buffer bytes = {0};
	size_t samples =
		pprof_encode(profile, &(struct pprof_options){LABEL_BIT(LABEL_COMM)}, &bytes);
	AUTO(free_pprof)
	Pprof__Profile *file = pprof__profile__unpack(NULL, bytes.size, bytes.data);

	ck_assert(file && file->n_sample == samples && file->string_table[0].len == 0);
	ck_assert_int_eq(file->time_nanos, profile->covered.items[0].start);
	for (size_t i = 0; i < file->n_mapping; i++)
		ck_assert(file->mapping[i]->id == i + 1 && file->mapping[i]->has_functions);
	for (size_t i = 0; i < file->n_function; i++)
		ck_assert(file->function[i]->id == i + 1 && file->function[i]->name != 0);
	for (size_t i = 0; i < file->n_location; i++)
		ck_assert(file->location[i]->id == i + 1 && file->location[i]->n_line > 0);
	for (size_t i = 0; i < file->n_sample; i++) {
		ck_assert_uint_eq(file->sample[i]->n_label, 1);
		ck_assert_mem_eq(file->string_table[file->sample[i]->label[0]->key].data, "comm",
		                 4);
	}
}

START_TEST(a_kernel_thread_keeps_its_service_in_pprof)
{
	AUTO(profile_destroy) struct profile *profile = random_profile(0);
	struct labels labels = {0};

	labels.value[LABEL_COMM] = profile_add_string(profile, "kworker/0:1");
	labels.value[LABEL_ANCESTORS] = profile_add_string(profile, "2 ");
	service_label_kernel_thread(profile, &labels);
	profile->rows.count = 1;
	profile->rows.items[0].labels = profile_add_labels(profile, &labels);
	AUTO_BUFFER struct buffer saved = written(profile, "format=pprof");
	AUTO(profile_destroy) struct profile *again = read_back(&saved);
	struct service_name service = service_of(again, again->rows.items[0].labels);
	ck_assert_str_eq(service.text, "kernel");
}

static double sum_under(const struct view *view, const uint32_t *prefix, size_t depth)
{
	double sum = 0;

	for (uint32_t id = 0; id < view->paths.count; id++) {
		struct stack path = view_path(view, id);
		if (path.depth >= depth && !memcmp(path.frames, prefix, depth * sizeof(*prefix)))
			sum += view->amounts.items[id].value;
	}
	return sum;
}

START_TEST(each_box_is_the_sum_of_its_paths_and_lies_on_its_caller)
{
	for (unsigned seed = 0; seed < SEEDS; seed += 7) {
		AUTO(profile_destroy) struct profile *profile = random_profile(seed);
		struct output_options options = {0};
		AUTO_VIEW struct view view =
			view_start(&options, (struct view_style){.split_kinds = true});
		view_add(&view, profile, &(struct measure){0});
		struct flame flame = flame_of(&view);
		uint32_t prefix[32];
		double used[33] = {0}; /* Where the next box of each row must start. */
		for (size_t i = 0; i < flame.boxes.count; i++) {
			const struct box *box = &flame.boxes.items[i];
			prefix[box->depth] = box->frame;
			ck_assert(box->amount.value == sum_under(&view, prefix, box->depth + 1));
			ck_assert(box->start == used[box->depth]);
			used[box->depth] += box->amount.value;
			used[box->depth + 1] = box->start + box->self;
		}
		ck_assert(used[0] == profile->rows.count);
		free(flame.boxes.items);
	}
}

START_TEST(a_huge_graph_leaves_out_its_narrowest_boxes_and_says_so)
{
	AUTO_BUFFER struct buffer text = {0};

	for (int i = 0; i <= FLAME_MAX_BOXES / 2; i++) {
		AUTO_FREE char *line = format_text("main;f%d;leaf %d\n", i, i ? 1 : 50000);
		buffer_append(&text, line, strlen(line));
	}
	AUTO(profile_destroy) struct profile *profile = read_back(&text);
	AUTO_BUFFER struct buffer svg = written(profile, "format=svg");
	ck_assert(strstr(buffer_text(&svg), "f0 (50,000 samples, 50.00%)"));
	ck_assert(strstr(buffer_text(&svg), "The 100,000 narrowest boxes are left out"));
}

static double poisson(double mean)
{
	double count = -1;

	for (double time = 0; time < mean; time -= log(1 - drand48()))
		count++;
	return count;
}

/* In how many of 300 comparisons of 50 functions any is flagged. The first grows by `growth`. */
static int alarms(double before_worth, double growth)
{
	struct amount whole = {1, 1, 1, before_worth};
	int count = 0;

	for (int trial = 0; trial < 300; trial++) {
		bool flagged = false;
		for (int function = 0; function < 50; function++) {
			double mean = 400.0 / (function + 1);
			double after = poisson(function ? mean : mean * growth);
			double before = poisson(mean / before_worth) * before_worth;
			flagged |= diff_is_significant(
				&(struct amount){after, after, before, before * before_worth},
				&whole, 50);
		}
		count += flagged;
	}
	return count;
}

START_TEST(noise_rarely_passes_for_change_however_unequal_the_sides)
{
	srand48(1);
	ck_assert_int_le(alarms(1, 1), 3);
	ck_assert_int_le(alarms(40, 1), 3);
	ck_assert_int_le(alarms(0.2, 1), 3);
	ck_assert_int_ge(alarms(1, 1.5), 285);
}

static void damage(struct buffer *bytes)
{
	for (size_t left = 1 + random_below(4); left > 0; left--)
		bytes->data[random_below(bytes->size)] =
			random_below(2) ? random_below(256)
					: bytes->data[random_below(bytes->size)];
	if (random_below(4) == 0)
		bytes->size = random_below(bytes->size);
}

/* The sanitizers are the judge here, and jansson is of the text. */
START_TEST(damaged_files_are_refused_or_give_valid_output)
{
	static const char *const ways[] = {"format=folded", "format=perf-script", "format=ember"};
	static const char *const outputs[] = {"format=svg", "format=dot", "peek=.", "format=pprof",
	                                      "lines=1"};
	AUTO_CLOSE int quiet = open("/dev/null", O_WRONLY | O_CLOEXEC);
	int accepted = 0;

	dup2(quiet, STDERR_FILENO);
	for (unsigned seed = 0; seed < 400; seed++) {
		AUTO(profile_destroy) struct profile *profile = random_profile(seed);
		AUTO_BUFFER struct buffer bytes = {0};
		profile->rows.count = MIN(profile->rows.count, 8);
		if (seed % 4 < ARRAY_LENGTH(ways))
			bytes = written(profile, ways[seed % 4]);
		else
			pprof_encode(profile, &(struct pprof_options){PPROF_DEFAULT_LABELS},
			             &bytes);
		damage(&bytes);
		AUTO(profile_destroy) struct profile *damaged = read_back(&bytes);
		if (!damaged)
			continue;
		accepted++;
		AUTO_BUFFER struct buffer output =
			written(damaged, outputs[seed % ARRAY_LENGTH(outputs)]);
		ck_assert_ptr_nonnull(output.data);
		AUTO_BUFFER struct buffer text = written(damaged, "format=json");
		json_t *json = json_loads(buffer_text(&text), 0, NULL);
		ck_assert_msg(json_object_get(json, "stacks"), "seed %u", seed);
		json_decref(json);
	}
	ck_assert(accepted > 100 && accepted < 400);
}

UNIT_SUITE("report", ember_preserves_everything,
           pprof_preserves_stacks_lines_labels_values_and_duration,
           folded_preserves_stacks_values_and_kinds, perf_script_preserves_stacks_values_and_ids,
           perf_script_preserves_times, perf_script_spreads_summed_samples_over_their_step,
           folded_lines_are_distinct_and_in_byte_order, frames_are_spelt_as_the_manual_says,
           names_that_are_empty_get_a_stand_in, pprof_keeps_the_rules_of_parca_and_pyroscope,
           a_kernel_thread_keeps_its_service_in_pprof,
           each_box_is_the_sum_of_its_paths_and_lies_on_its_caller,
           a_huge_graph_leaves_out_its_narrowest_boxes_and_says_so,
           noise_rarely_passes_for_change_however_unequal_the_sides,
           damaged_files_are_refused_or_give_valid_output)
