#include "random_profile.h"

#include <check.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "report/read/read.h"

#define FRAMES 40
#define PROCESSES 5

static const char *const names[] = {
	"main",    "main.cold",   "main 2",   "a;b",          "<&>\"'",     "line\nbreak",
	"\x1b[0m", "cut\xe2\x82", "worker 7", "#hash",        "f(int) (x)", "operator->",
	"函数",    "back\\",      "12",       "py::<module>", "c++ 1.5",
};

size_t random_below(size_t bound)
{
	return lrand48() % bound;
}

static uint32_t random_name(struct profile *profile)
{
	return profile_add_string(profile, names[random_below(ARRAY_LENGTH(names))]);
}

static uint32_t random_frame(struct profile *profile)
{
	struct frame frame = {.name = random_name(profile), .address = random_below(1 << 20)};

	switch (random_below(8)) {
	case 0:
		return profile_add_marker(profile, GAP_STACK_NOT_COPIED);
	case 1:
		frame.kind = FRAME_KERNEL;
		frame.address = 0;
		frame.module =
			profile_add_module(profile, random_below(2) ? "[kernel]" : "[ext4]", NULL);
		return profile_add_frame(profile, &frame);
	case 2:
		frame.name = profile_add_string(profile, "app+0x1a40");
		frame.gap = GAP_NO_SYMBOL;
		break;
	case 3:
		frame.file = profile_add_string(profile, "/src/app.c");
		frame.line = 1 + random_below(500);
		break;
	default:
		break;
	}
	frame.module = profile_add_module(profile, "/opt/my app/app", "0123abcd");
	return profile_add_frame(profile, &frame);
}

static uint32_t random_labels(struct profile *profile)
{
	struct labels labels = {{1 + random_below(3), 1 + random_below(9), 1 + random_below(4)}};

	for (int label = LABEL_FIRST_STRING; label < LABEL_COUNT; label++)
		labels.value[label] =
			label == LABEL_COMM || random_below(2) ? random_name(profile) : 0;
	return profile_add_labels(profile, &labels);
}

static uint32_t random_stack(struct profile *profile, const uint32_t *frames)
{
	uint32_t stack[24];
	size_t depth = 1 + random_below(ARRAY_LENGTH(stack));

	/* Mostly one trunk, so that stacks share long prefixes. */
	for (size_t i = 0; i < depth; i++)
		stack[i] = frames[random_below(6) ? i : random_below(FRAMES)];
	return profile_add_stack(profile, stack, depth);
}

struct profile *random_profile(unsigned seed)
{
	struct profile *profile =
		profile_create(PROFILE_CPU + seed % (PROFILE_TYPE_COUNT - PROFILE_CPU));
	int64_t start = 1700000000 * SECOND;
	uint32_t frames[FRAMES], processes[PROCESSES];

	srand48(seed);
	for (size_t i = 0; i < FRAMES; i++)
		frames[i] = random_frame(profile);
	for (size_t i = 0; i < PROCESSES; i++)
		processes[i] = random_labels(profile);
	profile->info.period = profile->info.type == PROFILE_CPU ? 10 * MILLISECOND : 0;
	profile_cover(profile, (struct span){start, start + 20 * SECOND});
	profile_cover(profile, (struct span){start + 30 * SECOND, start + MINUTE});
	for (size_t left = 1 + random_below(300); left > 0; left--) {
		struct row row = {.time = start + random_below(20000000) * MICROSECOND, .count = 1};
		row.stack = random_stack(profile, frames);
		row.labels = processes[random_below(PROCESSES)];
		row.weight = profile->info.period ?: (int64_t)(1 + random_below(5000)) * 1000;
		profile_add_row(profile, row);
	}
	return profile;
}

struct buffer written(const struct profile *profile, const char *options)
{
	struct output_options output = {0};
	AUTO_FREE char *words = copy_text(options);
	struct error error;
	char *text;
	size_t size;

	options_init(&output_options_group, &output);
	for (char *rest = words, *value; (value = strsep(&rest, "&"));) {
		const struct option_spec *spec =
			option_find(&output_options_group, strsep(&value, "="));
		ck_assert_int_eq(option_set(spec, &output, value, &error), 0);
	}
	ck_assert_int_eq(output_settle(&output, NULL, "folded", &error), 0);

	FILE *out = open_memstream(&text, &size);
	ck_assert_msg(output_write(profile, &output, out, &error) >= 0, "%s", error.message);
	fclose(out);
	options_deinit(&output_options_group, &output);
	return (struct buffer){(uint8_t *)text, size, size + 1};
}

struct profile *read_back(const struct buffer *bytes)
{
	AUTO_CLOSE int fd = memfd_create("profile", MFD_CLOEXEC);
	AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
	struct profile *profile = NULL;
	struct error error;

	ck_assert_int_eq(write(fd, bytes->data, bytes->size), bytes->size);
	profile_read(path, &(struct read_options){0}, &profile, &error);
	return profile;
}
