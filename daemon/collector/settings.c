#include "base/memory.h"
#include "base/text.h"
#include "collector/state.h"
#include "ember/defaults.h"
#include "ember/limits.h"
#include "model/budget.h"

#define SMALLEST_CACHE (2 * MIB)
#define QUOTE(text) #text
#define TEXT_OF(number) QUOTE(number)

static int read_folders(const struct option_spec *spec, const char *text, void *field,
                        struct error *error)
{
	size_t room = sizeof((struct collector_settings){0}.debug_folders);

	if (strlen(text) >= room)
		return fail(error, -EINVAL, "the list is too long: keep it under %zu bytes", room);
	for (const char *at = text; *at; at += strcspn(at, ":"), at += *at == ':')
		if (*at != '/')
			return fail(error, -EINVAL,
			            "'%s' is not absolute: start each folder with /", at);
	snprintf(field, room, "%s", text);
	return 0;
}

static const struct option_type option_folders = {read_folders, NULL};

/* A key may have spaces within it, as "span id" has. */
static int read_label_keys(const struct option_spec *spec, const char *text, void *field,
                           struct error *error)
{
	size_t room = sizeof((struct collector_settings){0}.history_labels);
	char *out = field;

	if (strlen(text) >= room)
		return fail(error, -EINVAL, "the list is too long: keep it under %zu bytes", room);
	for (const char *at = text; *(at += strspn(at, ", \t"));) {
		size_t length = strcspn(at, ",");
		while (strchr(" \t", at[length - 1]))
			length--;
		out = mempcpy(out == field ? out : stpcpy(out, ","), at, length);
		at += length;
	}
	*out = '\0';
	return 0;
}

static const struct option_type option_label_keys = {read_label_keys, NULL};

const struct option_group collector_options = {
	"sampling",
	(const struct option_spec[]){
		{"frequency", .argument = "HZ", .help = "always-on samples a second on each CPU",
                 .initial = TEXT_OF(EMBER_DEFAULT_FREQUENCY),
                 FIELD(option_integer, collector_settings, frequency), .min = 1,
                 .max = EMBER_MAX_FREQUENCY},
		{"sampler", .argument = "auto|bpf|perf",
                 .help = "auto takes bpf where the kernel allows it", .initial = "auto",
                 FIELD(option_choice, collector_settings, sampler),
                 .choices = (const char *const[]){"auto", "bpf", "perf", NULL}},
		{"always_on", .argument = "BOOL",
                 .help = "sample all the time; if false, only during captures", .initial = "true",
                 FIELD(option_flag, collector_settings, always_on)},
		{"max_samples_per_second", .argument = "N",
                 .help = "over all CPUs; a rate that would pass it is lowered", .initial = "50000",
                 FIELD(option_integer, collector_settings, max_samples_per_second), .min = 1,
                 .max = 10000000},
		{"cache_size", .argument = "SIZE",
                 .help = "for symbol tables and stacks; 0 is 12M plus 512K for each CPU",
                 .initial = "0", FIELD(option_size, collector_settings, cache_size)},
		{"debug_folders", .argument = "DIR:DIR",
                 .help = "where debug files are, besides /usr/lib/debug",
                 FIELD(option_folders, collector_settings, debug_folders)},
		{"history_labels", .argument = "KEY,KEY",
                 .help = "which of the programs' own labels the history keeps",
                 FIELD(option_label_keys, collector_settings, history_labels)},
		{0},
	},
};

#define PART_KEY(name, what)                                                         \
	{                                                                            \
#name, .argument = "BOOL", .help = what, .initial = "true",          \
		       FIELD(option_flag, recorder_settings, wants[RECORDER_##name]) \
	}

const struct option_group recorder_options = {
	"recorder",
	(const struct option_spec[]){
		PART_KEY(waits, "keep waiting time, and each long wait"),
		PART_KEY(runs, "keep each run that is far longer than its thread's usual one"),
		PART_KEY(memory, "keep resident sizes, and their growth by stack"),
		PART_KEY(events, "keep OOM kills, crashes and starts"),
		{0},
	},
};

static size_t cache_size(const struct collector *collector)
{
	size_t asked =
		(size_t)collector->settings.cache_size ?: 12 * MIB + 512 * KIB * collector->cpus;

	return budget_limit(SHARE_CACHE, MAX(asked, SMALLEST_CACHE));
}

size_t collector_dictionary_budget(const struct collector *collector)
{
	return cache_size(collector) / 4;
}

size_t collector_tables_budget(const struct collector *collector)
{
	return cache_size(collector) - collector_dictionary_budget(collector);
}
