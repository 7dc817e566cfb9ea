/*
 * Ember's JSON and speedscope's. The long arrays of numbers are printed as they are visited: as
 * jansson values they would take some fifty bytes for each frame of each stack.
 */
#include <math.h>

#include "base/clock.h"
#include "ember/version.h"
#include "report/comments.h"
#include "report/report.h"
#include "report/summary.h"
#include "report/total_change.h"
#include "report/write/graph.h"
#include "report/write/svg/flame.h"

#define JSON_VERSION 1
#define DUMP_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(16))

/* Takes the object, and prints its members without the braces. */
static void put_members(json_t *object, FILE *out)
{
	json_dumpf(object, out, DUMP_FLAGS | JSON_EMBED);
	json_decref(object);
}

static void put_frames(const struct view *view, json_t *(*describe)(const struct view *, uint32_t),
                       FILE *out)
{
	fputs("\"frames\":[", out);
	for (uint32_t i = 0; i < view->frames.count; i++) {
		fputs(i ? ",{" : "{", out);
		put_members(describe(view, i), out);
		fputc('}', out);
	}
	fputc(']', out);
}

/* With `previous`, the array starts with the length of the shared prefix, and omits that prefix. */
static void put_path(struct stack path, const struct stack *previous, struct buffer *text,
                     FILE *out)
{
	text->size = 0;
	char *start = (char *)buffer_extend(text, (path.depth + 1) * sizeof("4294967295") + 1);
	char *at = start;
	size_t shared = previous ? common_depth(*previous, path) : 0;

	if (previous) {
		*at++ = '[';
		at = put_digits(at, shared);
	}
	for (size_t i = shared; i < path.depth; i++) {
		*at++ = i || previous ? ',' : '[';
		at = put_digits(at, path.frames[i]);
	}
	*at++ = ']';
	fwrite(start, 1, at - start, out);
}

static void put_paths(const char *key, const struct view *view, const uint32_t *order,
                      bool is_front_coded, FILE *out)
{
	AUTO_BUFFER struct buffer text = {0};
	struct stack previous = {0};

	fprintf(out, ",\"%s\":[", key);
	for (uint32_t i = 0; i < view->paths.count; i++) {
		if (i)
			fputc(',', out);
		struct stack path = view_path(view, order[i]);
		put_path(path, is_front_coded ? &previous : NULL, &text, out);
		previous = path;
	}
	fputc(']', out);
}

static void put_values(const char *key, const struct view *view, const uint32_t *order,
                       bool of_before, FILE *out)
{
	fprintf(out, ",\"%s\":[", key);
	for (uint32_t i = 0; i < view->paths.count; i++) {
		const struct amount *amount = &view->amounts.items[order[i]];
		fprintf(out, "%s%s", i ? "," : "",
		        format_decimal(of_before ? amount->before : amount->value).text);
	}
	fputc(']', out);
}

static void put_charged(const struct view *view, const uint32_t *order, FILE *out)
{
	if (view->charged.count != view->paths.count)
		return;
	for (uint32_t i = 0; i < view->paths.count; i++)
		fprintf(out, "%s%u%s", i ? "," : ",\"charged\":[", view->charged.items[order[i]],
		        i + 1 == view->paths.count ? "]" : "");
}

static struct view_style json_style(const struct output_options *options)
{
	struct view_style style = stack_style(options);

	style.notes_own_frames = options->own_frames;
	return style;
}

static json_t *json_amount(double value)
{
	if (fabs(value) < 0x1p53 && value == floor(value))
		return json_integer(value);
	return json_decimal(value);
}

static json_t *json_span(struct span span)
{
	return json_pack("{so so}", "start", json_amount((double)span.start / SECOND), "end",
	                 json_amount((double)span.end / SECOND));
}

static json_t *source_frame(const struct view *view, uint32_t id)
{
	const struct view_frame *frame = &view->frames.items[id];

	return json_pack("{ss ss* so*}", "name", view_name(view, id), "file",
	                 *frame->file ? frame->file : NULL, "line",
	                 frame->line ? json_integer(frame->line) : NULL);
}

static json_t *full_frame(const struct view *view, uint32_t id)
{
	const struct view_frame *frame = &view->frames.items[id];
	json_t *object = source_frame(view, id);

	json_object_set_new(object, "kind", json_string(shown_kind_names[frame->kind]));
	if (*frame->module)
		json_object_set_new(object, "module", json_string(frame->module));
	return object;
}

static json_t *describe_side(const struct report *report)
{
	const struct profile *profile = report->whole;
	struct span range = summary_span(profile);
	double frequency = report->measure.frequency;
	json_t *coverage = json_array();

	for (size_t i = 0; range.end && i < profile->covered.count; i++)
		json_array_append_new(coverage, json_span(profile->covered.items[i]));
	return json_pack("{so so so so so so so so so}", "total",
	                 json_amount(measure_total(&report->measure, report->profile)),
	                 "total_unfiltered", json_amount(report->total), "frequency",
	                 frequency > 0 ? json_amount(round(frequency * 1e3) / 1e3) : json_null(),
	                 "duration_seconds",
	                 profile_duration(profile)
	                         ? json_amount((double)profile_duration(profile) / SECOND)
	                         : json_null(),
	                 "range", range.end ? json_span(range) : json_null(), "coverage", coverage,
	                 "quality", summary_json(profile), "notes", summary_notes(profile), "runs",
	                 profile->info.runs ? json_integer(profile->info.runs) : json_null());
}

/* Everything but the closing brace. */
static void put_profile(const struct report *report, const struct view *view, const uint32_t *order,
                        FILE *out)
{
	AUTO_FREE char *title = report_title(report);
	json_t *head = json_pack("{si ss ss ss}", "version", JSON_VERSION, "type",
	                         profile_types[report->whole->info.type].name, "title", title,
	                         "unit", report->measure.unit);

	json_object_update_new(head, describe_side(report));
	fputc('{', out);
	put_members(head, out);
	fputc(',', out);
	put_frames(view, full_frame, out);
	put_paths("stacks", view, order, report->options->front_coded, out);
	put_values("values", view, order, false, out);
	put_charged(view, order, out);
}

void write_json(const struct report *report, FILE *out)
{
	AUTO_VIEW struct view view = report_view(report, json_style(report->options));
	AUTO_FREE uint32_t *order = view_sorted_paths(&view, NULL);

	put_profile(report, &view, order, out);
	fputs("}\n", out);
}

static void put_changes(const struct comparison *comparison, FILE *out)
{
	AUTO_VIEW struct view view = comparison_view(
		comparison, (struct view_style){.own_frames = comparison->options->own_frames});
	AUTO_FREE struct function *functions = count_changes(&view);
	AUTO_FREE uint32_t *order = order_functions(&view, functions, comparison->options->sort);

	fputc(',', out);
	put_members(total_change_json(comparison, &view), out);
	fputs(",\"changes\":[", out);
	for (size_t i = 0; i < view.frames.count; i++) {
		const struct function *function = &functions[order[i]];
		fputs(i ? ",{" : "{", out);
		put_members(json_pack("{ss so so so so sb}", "name", view_name(&view, order[i]),
		                      "flat_before", json_amount(function->flat.before),
		                      "flat_after", json_amount(function->flat.value), "cum_before",
		                      json_amount(function->cum.before), "cum_after",
		                      json_amount(function->cum.value), "significant",
		                      function->significant),
		            out);
		fputc('}', out);
	}
	fputc(']', out);
}

/* The boxes that the SVG would colour, each as the first stack under it and its depth. */
static void put_significant_boxes(const struct view *view, FILE *out)
{
	struct flame flame = flame_of(view);
	const char *separator = "";

	fputs(",\"significant_boxes\":[", out);
	for (size_t i = 0; i < flame.boxes.count; i++) {
		const struct box *box = &flame.boxes.items[i];
		if (!diff_is_significant(&box->amount, &view->total, view->frames.count))
			continue;
		fprintf(out, "%s[%u,%u]", separator, box->first_path, box->depth);
		separator = ",";
	}
	fputc(']', out);
	free(flame.boxes.items);
}

void write_json_diff(const struct comparison *comparison, FILE *out)
{
	AUTO_VIEW struct view view = comparison_view(comparison, json_style(comparison->options));
	AUTO_FREE uint32_t *order = view_sorted_paths(&view, NULL);

	put_profile(&comparison->after, &view, order, out);
	put_values("before_values", &view, order, true, out);
	fputc(',', out);
	put_members(json_pack("{so ss sf}", "before", describe_side(&comparison->before),
	                      "normalize", normalization_names[comparison->normalization], "scale",
	                      comparison->scale),
	            out);
	put_changes(comparison, out);
	put_significant_boxes(&view, out);
	fputs("}\n", out);
}

/* speedscope passes over a member that it does not know. */
static void put_comments(const struct profile *profile, FILE *out)
{
	struct comments comments = comments_of(profile);

	for (size_t i = 0; i < comments.count; i++)
		fprintf(out, "%s\"%s\"%s", i ? "," : ",\"comments\":[", comments.items[i],
		        i + 1 == comments.count ? "]" : "");
}

void write_speedscope(const struct report *report, FILE *out)
{
	AUTO_VIEW struct view view = report_view(report, stack_style(report->options));
	AUTO_FREE char *name = report_headline(report);
	AUTO_FREE uint32_t *order = view_sorted_paths(&view, NULL);

	fputc('{', out);
	put_members(json_pack("{ss ss ss si}", "$schema",
	                      "https://www.speedscope.app/file-format-schema.json", "name", name,
	                      "exporter", "ember@" EMBER_VERSION, "activeProfileIndex", 0),
	            out);
	put_comments(report->whole, out);
	fputs(",\"shared\":{", out);
	put_frames(&view, source_frame, out);
	fputs("},\"profiles\":[{", out);
	put_members(json_pack("{ss ss ss si so}", "type", "sampled", "name", name, "unit",
	                      report->measure.kind == SHOWN_COUNT ? "none" : report->measure.unit,
	                      "startValue", 0, "endValue", json_amount(view.total.value)),
	            out);
	put_paths("samples", &view, order, false, out);
	put_values("weights", &view, order, false, out);
	fputs("}]}\n", out);
}
