#include "profiles.h"

#include <jansson.h>
#include <math.h>

#include "../unit/random_profile.h"
#include "analysis/findings.h"
#include "base/text.h"
#include "profile/encoding.h"
#include "profile/merge.h"
#include "report/comparison.h"
#include "report/measure.h"
#include "report/read/collapsed.h"
#include "report/summary.h"
#include "report/threads.h"
#include "runtime/advice.h"

/* perf-script repeats a row for each of its samples, up to millions. */
#define MOST_REPEATS 1000

struct profile *small_profile(unsigned seed)
{
	AUTO(profile_destroy) struct profile *large = random_profile(seed);
	struct profile *small = profile_create_like(large);
	AUTO_COPIER struct copier copier = copier_between(small, large);

	for (size_t i = 0; i < MIN(large->rows.count, 3); i++)
		copier_row(&copier, large->rows.items[i]);
	VECTOR_PUSH(small->totals, (struct total){1, 1, .counts = {.calls = 7, .time = 900}});
	VECTOR_PUSH(small->totals, (struct total){0, 1, .mark = {.parent_pid = 1, .time = 900}});
	profile_add_note(small, "a note");
	return small;
}

static struct profile *copy_of(const struct profile *profile)
{
	struct profile *copy = profile_create_like(profile);
	AUTO_COPIER struct copier copier = copier_between(copy, profile);

	for (size_t i = 0; i < profile->rows.count; i++)
		copier_row(&copier, profile->rows.items[i]);
	return copy;
}

/* `way` is a format, then options. With "diff" among them it is compared with a part of itself. */
static int write_in(const char *way, const struct profile *profile, struct buffer *ret)
{
	struct output_options options = {0};
	AUTO_FREE char *words = format_text("format=%s", way);
	FILE *out = open_memstream((char **)&ret->data, &ret->size);
	struct error error;
	int status;

	options_init(&output_options_group, &options);
	for (char *rest = words, *value; (value = strsep(&rest, " "));) {
		const struct option_spec *spec =
			option_find(&output_options_group, strsep(&value, "="));
		EXPECT(!spec || option_set(spec, &options, value ?: "true", &error) == 0);
	}
	if (strstr(way, "diff")) {
		AUTO(profile_destroy) struct profile *before = copy_of(profile);
		AUTO(profile_destroy) struct profile *after = copy_of(profile);
		before->rows.count /= 2;
		status = output_write_diff(before, after, &(struct diff_options){0}, &options, out,
		                           &error);
	} else {
		status = output_write(profile, &options, out, &error);
	}
	fclose(out);
	options_deinit(&output_options_group, &options);
	return status;
}

void add_written_seeds(const char *format)
{
	for (unsigned seed = 0; seed < PROFILE_TYPE_COUNT; seed += 2) {
		AUTO(profile_destroy) struct profile *profile = small_profile(seed);
		AUTO_BUFFER struct buffer bytes = {0};
		AUTO_INPUT struct input input = {0};
		struct error error;

		EXPECT(write_in(format, profile, &bytes) > 0);
		AUTO_CLOSE int fd = input_file(cursor_of(&bytes));
		AUTO_FREE char *path = path_of_descriptor(fd);
		EXPECT(input_open(&input, path, &error) == 0 && input.at_end);
		add_seed(input.bytes.data, input.bytes.size);
	}
}

static struct profile *read_any(struct cursor bytes)
{
	AUTO_CLOSE int fd = input_file(bytes);
	AUTO_FREE char *path = path_of_descriptor(fd);
	struct profile *profile = NULL;
	struct error error;

	profile_read(path, &(struct read_options){0}, &profile, &error);
	return profile;
}

static double shown_total(const struct profile *profile, enum value_choice choice)
{
	struct measure measure;
	struct error error;

	EXPECT(measure_choose(&profile->info, choice, &measure, &error) == 0);
	return measure_total(&measure, profile);
}

/* A line of one frame can be spelt like anything, so that its format cannot be told. */
static bool has_lone_frame(struct cursor folded)
{
	AUTO_FREE char *text = input_text(folded);

	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;)
		if (!strchr(line, ';'))
			return true;
	return false;
}

/* perf's times count from a boot, so its reader takes no number of over 146 years for one. */
static bool has_far_time(const struct profile *profile)
{
	for (size_t i = 0; i < profile->rows.count; i++)
		if (profile->rows.items[i].time / SECOND >= INT64_MAX / SECOND / 2)
			return true;
	return false;
}

static void check_read_back(const char *way, const struct profile *profile, struct cursor written)
{
	AUTO(profile_destroy) struct profile *again = read_any(written);
	double total = shown_total(profile, VALUE_AUTO);

	/* Past this, text and pprof have no exact numbers. */
	if (total > 0x1p52 || shown_total(profile, VALUE_COUNT) > 0x1p52)
		return;
	if (text_starts_with(way, "folded") && has_lone_frame(written))
		return;
	if (text_equal(way, "perf-script") && has_far_time(profile))
		return;
	EXPECT(again);
	if (text_starts_with(way, "ember"))
		EXPECT(shown_total(again, VALUE_AUTO) == total);
	if (text_starts_with(way, "folded"))
		EXPECT(fabs(shown_total(again, VALUE_AUTO) - total) <= 1 + total * 1e-9);
}

void check_profile(const struct profile *profile, size_t choice)
{
	static const char *const ways[] = {
		"folded by=pid", "folded by=comm,cpu reverse annotate limit=3",
		"ember",         "pprof",
		"perf-script",   "json lines",
		"otlp",          "otlp by=pid,cpu",
		"json diff",     "speedscope by=tid",
		"svg",           "svg diff inverted",
		"top",           "top peek=. sort=cum",
		"top diff",      "dot hide=^m user-only",
		"folded diff",
	};
	const char *way = ways[choice % ARRAY_LENGTH(ways)];
	AUTO_BUFFER struct buffer written = {0};

	summary_line(profile);
	json_decref(summary_json(profile));
	json_decref(findings_json(profile, &runtime_advisor));
	json_decref(threads_states(profile));
	json_decref(threads_stacks(profile));
	if (text_equal(way, "perf-script") && shown_total(profile, VALUE_COUNT) > MOST_REPEATS)
		return;
	if (write_in(way, profile, &written) < 0) {
		EXPECT(text_equal(way, "perf-script") || strstr(way, "diff"));
	} else if (text_starts_with(way, "json") || text_starts_with(way, "speedscope")) {
		json_t *parsed = json_loadb((char *)written.data, written.size,
		                            JSON_DECODE_INT_AS_REAL, NULL);
		EXPECT(parsed);
		json_decref(parsed);
	} else if (choice % ARRAY_LENGTH(ways) < 5) {
		check_read_back(way, profile, cursor_of(&written));
	}
}

/* Against its own folded text, in which names are cut as stackcollapse-perf.pl cuts them. */
static void check_alignment(const struct profile *profile)
{
	AUTO(profile_destroy) struct profile *copy = copy_of(profile);
	AUTO_BUFFER struct buffer text = {0};
	size_t kept = 0;
	bool is_cut = false;

	write_in("folded", profile, &text);
	for (size_t i = 0; i < text.size; i++) {
		is_cut = (is_cut || text.data[i] == '(') && !strchr("; ", text.data[i]);
		if (!is_cut)
			text.data[kept++] = text.data[i];
	}
	text.size = kept;

	AUTO(profile_destroy) struct profile *folded = read_any(cursor_of(&text));
	if (!folded)
		return;
	collapsed_align(folded, copy, false);
	EXPECT(shown_total(copy, VALUE_COUNT) == shown_total(profile, VALUE_COUNT));
	summary_line(copy);
	summary_line(folded);
}

bool check_reader(reader_function *reader, struct cursor bytes)
{
	/* The length stands for what the user may choose. */
	struct read_options options = {bytes.left % 64 == 1 ? "0" : NULL, bytes.left % 2, true,
	                               true};
	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_OTHER);
	AUTO_INPUT struct input input = {.options = &options};
	AUTO_CLOSE int fd = input_file(bytes);
	AUTO_FREE char *path = path_of_descriptor(fd);
	struct error error;

	profile_destroy(read_any(bytes));
	profile->info.foreign = true;
	if (input_open(&input, path, &error) < 0 || reader(&input, profile, &error) < 0)
		return options.sample_index;
	check_profile(profile, bytes.left);
	check_alignment(profile);
	return profile->rows.count > 0 && input.bad_lines == 0;
}
