#include "base/text.h"
#include "options/completion.h"
#include "profile/trace_ids.h"
#include "report/labels.h"
#include "report/report.h"

const char *const sort_order_names[] = {"flat", "cum", "name", NULL};

static int read_format(const struct option_spec *spec, const char *text, void *field,
                       struct error *error)
{
	const struct format *format = format_named(text);

	if (!format) {
		fail(error, 0, "'%.100s' is not a format: choose from", text);
		return list_formats(false, error);
	}
	*(const struct format **)field = format;
	return 0;
}

static void complete_format(const struct option_spec *spec, struct completion *completion)
{
	for (const struct format *format = formats; format->name; format++)
		completion_offer(completion, format->name, NULL);
}

static const struct option_type option_format = {read_format, NULL, complete_format};

/* "auto" is stored as -1, which leaves the default to each format. */
static int read_number_or_auto(const struct option_spec *spec, const char *text, void *field,
                               struct error *error)
{
	if (strcasecmp(text, "auto") != 0)
		return option_integer.parse(spec, text, field, error);
	*(int64_t *)field = -1;
	return 0;
}

static const struct option_type option_number_or_auto = {read_number_or_auto, NULL};

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

const struct option_group output_options_group = {
	"Output",
	(const struct option_spec[]){
		{"format", .argument = "F",
                 .help = "folded, svg, top, groups, tree, trace, pprof, speedscope, json, dot, "
                         "hist, otlp, perf-script or ember",
                 FIELD(option_format, output_options, format)},
		{"json", .help = "with --format hist, print JSON",
                 FIELD(option_flag, output_options, json)},
		{"by", .argument = "KEY[,KEY]",
                 .help = "root frames: comm, pid, thread, tid, unit, container, pod, namespace, "
                         "workload, cgroup, cpu, host, service, state, block, file, lock, "
                         "label:KEY or none",
                 FIELD(option_root_keys, output_options, by)},
		{"value", .argument = "V", .help = "what to show: samples, time, bytes or count",
                 FIELD(option_choice, output_options, value),
                 CHOICES("auto", "samples", "time", "bytes", "count")},
		{"annotate",
                 .help = "mark frames: _[k] kernel, _[j] JIT or interpreted, _[i] inlined",
                 FIELD(option_flag, output_options, annotate)},
		{"lines", .help = "show source lines and inlined functions",
                 FIELD(option_flag, output_options, lines)},
		{"inline", .help = "show inlined functions from debug data, without lines",
                 FIELD(option_flag, output_options, inlined)},
		{"user-only", .letter = 'U', .help = "leave out kernel frames",
                 FIELD(option_flag, output_options, filter.user_only)},
		{"kernel-only", .letter = 'K', .help = "leave out user frames",
                 FIELD(option_flag, output_options, filter.kernel_only)},
		{"focus", .argument = "REGEX", .help = "keep only stacks with a matching frame",
                 FIELD(option_pattern, output_options, filter.focus)},
		{"ignore", .argument = "REGEX", .help = "drop stacks with a matching frame",
                 FIELD(option_pattern, output_options, filter.ignore)},
		{"hide", .argument = "REGEX", .help = "take matching frames out of their stacks",
                 FIELD(option_pattern, output_options, filter.hide)},
		{"show-from", .argument = "REGEX", .help = "start stacks at their first match",
                 FIELD(option_pattern, output_options, filter.show_from)},
		{"limit", .argument = "N", .help = "at most N functions or stacks; 0 for all",
                 .initial = "auto", FIELD(option_number_or_auto, output_options, limit)},
		{"sort", .argument = "ORDER", .help = "order a table by flat, cum or name",
                 FIELD(option_choice, output_options, sort), .choices = sort_order_names},
		{"all-frames", .help = "in a table of waits, also libraries and the kernel",
                 FIELD(option_flag, output_options, all_frames)},
		{"peek", .argument = "REGEX", .help = "show callers and callees of these functions",
                 FIELD(option_pattern, output_options, peek)},
		{"title", .argument = "TEXT", .help = "the heading of a graph or table",
                 FIELD(option_text, output_options, title)},
		{"width", .argument = "PIXELS", .help = "of a flame graph; auto fills the window",
                 .initial = "auto", FIELD(option_number_or_auto, output_options, width), .min = 200,
                 .max = 100000},
		{"reverse", .help = "merge stacks from their leaves",
                 FIELD(option_flag, output_options, reverse)},
		{"inverted", .help = "draw a flame graph downwards, as an icicle",
                 FIELD(option_flag, output_options, inverted)},
		{0},
	},
};

const struct option_group output_viewer_options_group = {
	"What the viewer needs",
	(const struct option_spec[]){
		{"front-coded", .help = "json stacks may leave out frames that they repeat",
                 FIELD(option_flag, output_options, front_coded)},
		{"own-frames", .help = "json also says which function a table charges each wait to",
                 FIELD(option_flag, output_options, own_frames)},
		{"lanes",
                 .help = "a trace has no more slices than a screen shows, and each stack once",
                 FIELD(option_flag, output_options, lanes)},
		{0},
	},
};

const struct option_group output_local_options_group = {
	"Source listing",
	(const struct option_spec[]){
		{"list", .argument = "REGEX", .help = "show the source lines of these functions",
                 FIELD(option_pattern, output_options, list)},
		{"source-path", .argument = "DIR[:DIR]", .help = "where --list looks for sources",
                 FIELD(option_text_list, output_options, source_path)},
		{0},
	},
};

static int choose_format(struct output_options *options, const char *path, const char *fallback,
                         struct error *error)
{
	const char *name = path ? text_basename(path) : "";

	if (options->peek.text || options->list.text) {
		const struct format *implied = options->format ?: format_of_path(name);
		options->format = format_named("top");
		if (implied && implied != options->format && !text_ends_with(name, ".txt"))
			return fail(
				error, -EINVAL,
				"--peek and --list print text, not %s: use --focus to narrow that",
				implied->name);
	}
	if (options->format)
		return 0;
	/* No ending at all, as in /dev/stdout, implies nothing. */
	options->format = strchr(name, '.') ? format_of_path(name) : format_named(fallback);
	if (options->format)
		return 0;
	fail(error, 0, "the ending of '%.300s' names no format: add --format with one of", path);
	return list_formats(false, error);
}

int output_settle(struct output_options *options, const char *path, const char *fallback,
                  struct error *error)
{
	if (options->filter.user_only && options->filter.kernel_only)
		return fail(error, -EINVAL,
		            "--user-only and --kernel-only leave nothing: give one of them");
	if (options->peek.text && options->list.text)
		return fail(error, -EINVAL, "--peek and --list are two reports: give one of them");
	TRY(choose_format(options, path, fallback, error));
	if (options->json && !text_equal(options->format->name, hist_json_format.name))
		return fail(error, -EINVAL,
		            "--json is for --format hist: for stacks, use --format json");
	if (options->json)
		options->format = &hist_json_format;
	if (options->lanes && !text_equal(options->format->name, lanes_format.name))
		return fail(error, -EINVAL, "lanes is a form of a trace: add format=trace");
	if (options->lanes)
		options->format = &lanes_format;
	return 0;
}

uint32_t output_labels(const struct output_options *options)
{
	uint32_t roots = options->by.given ? root_keys_labels(&options->by) : LABEL_BIT(LABEL_COMM);

	return options->format->labels | roots;
}

bool output_needs_lines(const struct output_options *options)
{
	return options->lines || options->inlined || options->list.text;
}

bool output_needs_addresses(const struct output_options *options)
{
	return options->format->shows_addresses || output_needs_lines(options);
}

bool output_needs_times(const struct output_options *options)
{
	for (size_t i = 0; i < options->by.count; i++)
		if (is_trace_key(options->by.keys[i].custom))
			return true;
	return options->format->needs_times;
}

enum profile_type output_type_to_capture(const struct output_options *options,
                                         enum profile_type type)
{
	return options->value == VALUE_TIME ? profile_types[type].by_time ?: type : type;
}

int output_check_type(const struct output_options *options, enum profile_type type,
                      struct error *error)
{
	struct profile_info info = {.type = type, .unit = profile_types[type].unit};
	struct measure measure;

	/* The unit of an --event is not known from its type, so it is checked with the profile. */
	if (type == PROFILE_PROBE && options->value == VALUE_TIME)
		return 0;
	if (options->format->check == check_hist)
		TRY(check_hist(&(struct profile){info}, error));
	return measure_choose(&info, options->value, &measure, error);
}
