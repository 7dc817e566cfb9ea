#include "base/text.h"
#include "profile/encoding.h"
#include "report/labels.h"
#include "report/report.h"
#include "report/write/otlp/otlp.h"
#include "report/write/pprof.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define BYTES "application/octet-stream"

static void write_ember(const struct report *report, FILE *out)
{
	AUTO_BUFFER struct buffer bytes = {0};

	profile_encode(report->profile, &bytes);
	fwrite(bytes.data, 1, bytes.size, out);
}

static void write_table(const struct report *report, FILE *out)
{
	if (report->options->list.text)
		write_list(report, out);
	else if (report->options->peek.text)
		write_peek(report, out);
	else
		(report_shows_totals(report) ? write_totals : write_top)(report, out);
}

/* The first file ending that matches wins, so ".trace.json" must come before ".json". */
const struct format formats[] = {
	{"folded",
         {".folded", ".txt", ".collapsed"},
         PLAIN_TEXT,
         .write = write_folded,
         .write_diff = write_folded_diff},
	{"svg", {".svg"}, "image/svg+xml", .write = write_svg, .write_diff = write_svg_diff},
	{"pprof",
         {".pprof", ".pb.gz", ".prof", ".pgo"},
         BYTES,
         .binary = true,
         .shows_addresses = true,
         .labels = PPROF_DEFAULT_LABELS,
         .write = write_pprof},
	{"otlp",
         {".otlp"},
         OTLP_CONTENT_TYPE,
         .binary = true,
         .shows_addresses = true,
         .labels = OTLP_DEFAULT_LABELS,
         .write = write_otlp},
	{"speedscope", {".speedscope.json"}, "application/json", .write = write_speedscope},
	{"trace",
         {".trace.json"},
         "application/json",
         .needs_times = true,
         .shows_threads = true,
         .labels = LABEL_BIT(LABEL_COMM) | LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_TID) |
                   LABEL_BIT(LABEL_THREAD) | LABEL_BIT(LABEL_STATE),
         .check = check_trace,
         .write = write_trace},
	{"json", {".json"}, "application/json", .write = write_json, .write_diff = write_json_diff},
	{"dot", {".dot", ".gv"}, "text/vnd.graphviz; charset=utf-8", .write = write_dot},
	{"top", {".top"}, PLAIN_TEXT, .write = write_table, .write_diff = write_top_diff},
	{"groups", {0}, PLAIN_TEXT, .write = write_groups},
	{"hist", {0}, PLAIN_TEXT, .needs_times = true, .check = check_hist, .write = write_hist},
	{"tree",
         {0},
         PLAIN_TEXT,
         .needs_times = true,
         .labels = LABEL_BIT(LABEL_PID),
         .check = check_tree,
         .write = write_tree},
	{"perf-script",
         {".perf-script", ".perf"},
         PLAIN_TEXT,
         .shows_addresses = true,
         .needs_times = true,
         .labels = LABEL_BIT(LABEL_COMM) | LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_TID) |
                   LABEL_BIT(LABEL_CPU),
         .check = check_perf_script,
         .write = write_perf_script},
	{"ember",
         {".ember"},
         BYTES,
         .binary = true,
         .lossless = true,
         .shows_addresses = true,
         .needs_times = true,
         .labels = LABEL_BIT(LABEL_COUNT) - 1,
         .write = write_ember},
	{0},
};

const struct format *format_named(const char *name)
{
	for (const struct format *format = formats; format->name; format++)
		if (strcasecmp(format->name, name) == 0)
			return format;
	return NULL;
}

const struct format *format_of_path(const char *path)
{
	size_t length = strlen(path);

	for (const struct format *format = formats; format->name; format++)
		for (const char *const *ending = format->endings; *ending; ending++)
			if (length >= strlen(*ending) &&
			    strcasecmp(path + length - strlen(*ending), *ending) == 0)
				return format;
	return NULL;
}

int list_formats(bool for_diff, struct error *error)
{
	for (const struct format *format = formats; format->name; format++)
		if (format->write_diff || !for_diff)
			fail(error, 0, "%s%s %s", error->message, format == formats ? "" : ",",
			     format->name);
	return -EINVAL;
}
