/*
 * A flame graph in one file. The boxes are drawn for viewers that run no script, and are also given
 * as data, with those too narrow to draw, to flame.js. Names appear only as escaped text.
 */
#include <math.h>

#include "base/text.h"
#include "profile/range.h"
#include "report/report.h"
#include "report/summary.h"
#include "report/total_change.h"
#include "report/write/svg/embedded.h"
#include "report/write/svg/flame.h"
#include "report/write/svg/palette.h"

#define DEFAULT_WIDTH 1200
#define MARGIN 16
#define ROW_HEIGHT 18
#define TITLE_HEIGHT 34
#define LINE_HEIGHT 18
#define LEGEND_HEIGHT 36
#define FOOTER_HEIGHT 44
#define NARROWEST_BOX 0.1
#define LABEL_PADDING 4
#define LETTER_WIDTH 6.65 /* Of the monospaced labels. */
#define MAX_NOTES_SHOWN 4

struct drawing {
	const struct report *report; /* In a comparison, the later side. */
	const struct view *view;
	bool is_diff;
	struct flame flame;
	uint32_t *colors; /* Of the view's frames; 0 until needed. */
	VECTOR(char *) subtitles;
	double width, height, header_height;
	FILE *out;
};

static void put_xml(const char *text, size_t length, FILE *out)
{
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '<' || text[i] == '>' || text[i] == '&')
			fputs(text[i] == '<' ? "&lt;" : text[i] == '>' ? "&gt;" : "&amp;", out);
		else
			fputc_unlocked(text[i], out);
	}
}

static void put_text(const char *text, FILE *out)
{
	put_xml(text, strlen(text), out);
}

static int dump_as_xml(const char *text, size_t length, void *out)
{
	put_xml(text, length, out);
	return 0;
}

static bool is_significant(const struct drawing *drawing, const struct amount *amount)
{
	return diff_is_significant(amount, &drawing->view->total, drawing->view->frames.count);
}

static uint32_t color_of_box(const struct drawing *drawing, const struct box *box)
{
	const struct amount *amount = &box->amount;

	if (drawing->is_diff && is_significant(drawing, amount))
		return color_of_change((amount->value - amount->before) /
		                       fmax(amount->value, amount->before));
	if (drawing->is_diff || box->frame == INTERN_ABSENT)
		return COLOR_NEUTRAL;
	uint32_t *color = &drawing->colors[box->frame];
	if (!*color)
		*color = color_of_frame(&drawing->report->whole->info,
		                        drawing->view->frames.items[box->frame].kind,
		                        view_name(drawing->view, box->frame));
	return *color;
}

static double pixels(const struct drawing *drawing, double part)
{
	return part / extent(&drawing->view->total) * (drawing->width - 2 * MARGIN);
}

static void put_amount(const struct drawing *drawing, const struct amount *amount)
{
	const struct measure *measure = &drawing->report->measure;

	if (drawing->is_diff) {
		put_text(measure_words(measure, amount->before).text, drawing->out);
		fputs(" before, ", drawing->out);
	}
	put_text(measure_words(measure, amount->value).text, drawing->out);
	if (!drawing->is_diff)
		fprintf(drawing->out, ", %.2f%%",
		        percent(amount->value, drawing->view->total.value));
	else if (amount->before > 0 && amount->value > 0)
		fprintf(drawing->out, " after, %+.1f%%",
		        percent(amount->value, amount->before) - 100);
	else
		fputs(amount->value > 0 ? " after, new" : " after, vanished", drawing->out);
}

/* The bytes that the first `letters` characters take. */
static size_t prefix_length(const char *text, size_t letters)
{
	size_t length = 0;

	for (; text[length] && letters > 0; letters--)
		for (length++; (text[length] & 0xc0) == 0x80;)
			length++;
	return length;
}

static void put_label(const char *name, double x, double y, double width, FILE *out)
{
	double letters = floor((width - 2 * LABEL_PADDING) / LETTER_WIDTH);

	if (letters < 3)
		return;
	bool fits = !name[prefix_length(name, letters)];
	fprintf(out, "<text x=\"%.1f\" y=\"%.1f\">", x + LABEL_PADDING, y + 12.5);
	put_xml(name, prefix_length(name, letters - !fits), out);
	fputs(fits ? "</text>" : "…</text>", out);
}

static void put_box(const struct drawing *drawing, const struct box *box, const char *name,
                    size_t row)
{
	FILE *out = drawing->out;
	double x = MARGIN + pixels(drawing, box->start);
	double width = pixels(drawing, extent(&box->amount));
	double y = drawing->report->options->inverted
	                   ? drawing->header_height + row * ROW_HEIGHT
	                   : drawing->height - FOOTER_HEIGHT - (row + 1) * ROW_HEIGHT;

	if (width < NARROWEST_BOX)
		return;
	bool has_vanished = box->amount.value == 0 && is_significant(drawing, &box->amount);
	fputs(has_vanished ? "<g class=\"vanished\"><title>" : "<g><title>", out);
	put_text(name, out);
	fputs(" (", out);
	put_amount(drawing, &box->amount);
	fprintf(out,
	        ")</title><rect x=\"%.2f\" y=\"%.0f\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
	        "fill=\"#%06x\"/>",
	        x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1, color_of_box(drawing, box));
	put_label(name, x, y, width, out);
	fputs("</g>\n", out);
}

static struct box whole_box(const struct drawing *drawing)
{
	return (struct box){.frame = INTERN_ABSENT, .amount = drawing->view->total};
}

static void put_boxes(const struct drawing *drawing)
{
	struct box whole = whole_box(drawing);

	fputs("<g id=\"frames\">\n", drawing->out);
	if (drawing->flame.boxes.count > 0)
		put_box(drawing, &whole, "all", 0);
	for (size_t i = 0; i < drawing->flame.boxes.count; i++) {
		const struct box *box = &drawing->flame.boxes.items[i];
		put_box(drawing, box, view_name(drawing->view, box->frame), box->depth + 1);
	}
	fputs("</g>\n", drawing->out);
	if (drawing->flame.boxes.count == 0)
		fprintf(drawing->out,
		        "<text class=\"empty\" x=\"%d\" y=\"%.0f\">No samples to show.</text>\n",
		        MARGIN, drawing->header_height);
}

/* One run of text, so that the viewer spaces it with the font that it has. */
static void put_legend_entry(const char *name, uint32_t color, FILE *out)
{
	fprintf(out, "<tspan class=\"swatch\" fill=\"#%06x\">■</tspan> <tspan>%s</tspan>\u2003\n",
	        color, name);
}

static void put_legend(const struct drawing *drawing)
{
	static const char *const plain_names[SHOWN_KIND_COUNT] = {
		[FRAME_JIT] = "JIT", [SHOWN_ROOT] = "process or group"};
	bool used[SHOWN_KIND_COUNT] = {0};
	FILE *out = drawing->out;

	fprintf(out, "<text id=\"legend\" x=\"%d\" y=\"%.0f\">", MARGIN,
	        drawing->header_height - LEGEND_HEIGHT + 21);
	if (drawing->is_diff) {
		put_legend_entry("new", color_of_change(1), out);
		put_legend_entry("grew", color_of_change(0.4), out);
		put_legend_entry("within noise", COLOR_NEUTRAL, out);
		put_legend_entry("shrank", color_of_change(-0.4), out);
		put_legend_entry("vanished", color_of_change(-1), out);
	}
	for (size_t i = 0; !drawing->is_diff && i < drawing->flame.boxes.count; i++)
		used[drawing->view->frames.items[drawing->flame.boxes.items[i].frame].kind] = true;
	for (uint32_t kind = 0; kind < SHOWN_KIND_COUNT; kind++)
		if (used[kind])
			put_legend_entry(plain_names[kind] ?: shown_kind_names[kind],
			                 color_of_frame(&drawing->report->whole->info, kind, NULL),
			                 out);
	fputs("</text>\n", out);
}

static void put_header(const struct drawing *drawing)
{
	AUTO_FREE char *title = report_title(drawing->report);
	FILE *out = drawing->out;

	fprintf(out,
	        "<g id=\"header\"><rect class=\"backdrop\" width=\"100%%\" height=\"%.0f\"/>\n"
	        "<text id=\"title\" x=\"%d\" y=\"29\">",
	        drawing->header_height - 4, MARGIN);
	put_text(title, out);
	if (drawing->is_diff && !drawing->report->options->title)
		fputs(": what changed", out);
	fputs("</text>\n", out);
	for (size_t i = 0; i < drawing->subtitles.count; i++) {
		fprintf(out, "<text class=\"subtitle\" x=\"%d\" y=\"%zu\">", MARGIN,
		        TITLE_HEIGHT + (i + 1) * LINE_HEIGHT);
		put_text(drawing->subtitles.items[i], out);
		fputs("</text>\n", out);
	}
	put_legend(drawing);
	fputs("</g>\n", out);
}

static void put_box_data(const struct drawing *drawing, const struct box *box, uint32_t frame,
                         size_t row)
{
	const double fields[] = {frame,
	                         row,
	                         box->amount.value,
	                         box->self,
	                         color_of_box(drawing, box),
	                         box->amount.before,
	                         drawing->is_diff && is_significant(drawing, &box->amount)};
	char text[(ARRAY_LENGTH(fields) + 1) * sizeof(struct short_text)];
	char *end = stpcpy(text, row ? ",[" : "[");

	for (size_t i = 0; i < ARRAY_LENGTH(fields) - (drawing->is_diff ? 0 : 2); i++) {
		end = put_decimal(end, fields[i]);
		*end++ = ',';
	}
	end[-1] = ']';
	fwrite(text, 1, end - text, drawing->out);
}

/* flame.js describes these fields. */
static void put_data(const struct drawing *drawing)
{
	const struct view *view = drawing->view;
	const struct report *report = drawing->report;
	AUTO_FREE uint32_t *places = allocate(view->frames.count, sizeof(*places));
	json_t *frames = json_pack("[[sss]]", "all", "", "");
	struct box whole = whole_box(drawing);

	fputs("<metadata id=\"data\">{\"boxes\":[", drawing->out);
	put_box_data(drawing, &whole, 0, 0);
	for (size_t i = 0; i < drawing->flame.boxes.count; i++) {
		const struct box *box = &drawing->flame.boxes.items[i];
		const struct view_frame *frame = &view->frames.items[box->frame];
		if (!places[box->frame]) {
			places[box->frame] = json_array_size(frames);
			json_array_append_new(frames,
			                      json_pack("[sss]", view_name(view, box->frame),
			                                shown_kind_names[frame->kind],
			                                text_basename(frame->module)));
		}
		put_box_data(drawing, box, places[box->frame], box->depth + 1);
	}
	bool is_partial = drawing->flame.omitted > 0;
	json_t *rest = json_pack("{so ss sf sb sb sb sb sb sf}", "frames", frames, "unit",
	                         report->measure.unit, "frequency", report->measure.frequency,
	                         "fractions", report->measure.keeps_fractions, "isComparison",
	                         drawing->is_diff, "inverted", report->options->inverted, "fluid",
	                         report->options->width < 0, "partial", is_partial, "headerHeight",
	                         drawing->header_height);
	fputs("],", drawing->out);
	json_dump_callback(rest, dump_as_xml, drawing->out, JSON_COMPACT | JSON_EMBED);
	json_decref(rest);
	fputs("}</metadata>\n", drawing->out);
}

/* Browsers run no modules in an SVG, so ours are joined, without their imports and exports. */
static void put_module(const char *line, FILE *out)
{
	for (const char *end; *line; line = end + 1) {
		bool is_import = text_starts_with(line, "import ");
		line += text_starts_with(line, "export ") ? strlen("export ") : 0;
		end = is_import ? strstr(line, ";\n") + 1 : strchr(line, '\n');
		if (!is_import)
			fwrite(line, 1, end + 1 - line, out);
	}
}

/* The range in whole seconds. Its length is cut off, since the quality line has that. */
static struct span_text describe_range(const struct profile *profile)
{
	struct span span = summary_span(profile);
	struct span_text range = {0};

	if (span.end)
		range = format_span(
			(struct span){span.start / SECOND * SECOND, span.end / SECOND * SECOND});
	*(strstr(range.text, " (") ?: range.text + strlen(range.text)) = '\0';
	return range;
}

static char *describe_profile(const char *prefix, const struct report *report)
{
	const struct measure *measure = &report->measure;
	struct span_text range = describe_range(report->whole);
	char amount[64] = "";
	char rate[48] = "";

	if (!text_equal(measure->unit, "samples"))
		snprintf(amount, sizeof(amount), "%s · ",
		         measure_words(measure, report->total).text);
	if (measure->frequency > 0)
		snprintf(rate, sizeof(rate), " · shown at %.6g Hz", measure->frequency);
	return format_text("%s%s%s%s%s%s", prefix, amount, summary_line(report->whole).text, rate,
	                   range.text[0] ? " · " : "", range.text);
}

static void add_caveats(struct drawing *drawing)
{
	const struct profile *profile = drawing->report->whole;
	AUTO_FREE char *filters = describe_filters(&drawing->report->options->filter);

	if (*filters)
		VECTOR_PUSH(drawing->subtitles,
		            format_text("Filters keep %.1f%%: %s",
		                        percent(drawing->view->total.value, drawing->report->total),
		                        filters));
	if (drawing->report->options->reverse)
		VECTOR_PUSH(drawing->subtitles, copy_text("Stacks are merged from their leaves."));
	for (size_t i = 0; i < MIN(profile->notes.count, MAX_NOTES_SHOWN); i++)
		VECTOR_PUSH(
			drawing->subtitles,
			format_text("Note: %s", profile_string(profile, profile->notes.items[i])));
	if (drawing->flame.omitted > 0)
		VECTOR_PUSH(drawing->subtitles,
		            format_text("The %s narrowest boxes are left out: --focus shows more "
		                        "of a part.",
		                        format_count(drawing->flame.omitted).text));
}

static void lay_out(struct drawing *drawing)
{
	int64_t width = drawing->report->options->width;
	size_t rows = 1;

	drawing->width = width > 0 ? width : DEFAULT_WIDTH;
	for (size_t i = 0; i < drawing->flame.boxes.count; i++) {
		const struct box *box = &drawing->flame.boxes.items[i];
		if (pixels(drawing, extent(&box->amount)) >= NARROWEST_BOX)
			rows = MAX(rows, box->depth + 2);
	}
	drawing->header_height =
		TITLE_HEIGHT + drawing->subtitles.count * LINE_HEIGHT + LEGEND_HEIGHT;
	drawing->height = drawing->header_height + rows * ROW_HEIGHT + FOOTER_HEIGHT;
}

static void draw(struct drawing *drawing)
{
	FILE *out = drawing->out;

	drawing->flame = flame_of(drawing->view);
	drawing->colors = allocate(drawing->view->frames.count, sizeof(*drawing->colors));
	add_caveats(drawing);
	lay_out(drawing);
	fprintf(out,
	        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
	        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
	        "viewBox=\"0 0 %.0f %.0f\">\n<style>\n%s</style>\n"
	        "<rect class=\"backdrop\" width=\"100%%\" height=\"100%%\"/>\n",
	        drawing->width, drawing->height, drawing->width, drawing->height, flame_style);
	put_boxes(drawing);
	put_header(drawing);
	if (drawing->flame.boxes.count > 0) {
		put_data(drawing);
		fputs("<script><![CDATA[\n'use strict';\n{\n", out);
		put_module(amounts_script, out);
		put_module(flame_graph_script, out);
		put_module(flame_script, out);
		fputs("}\n]]></script>\n", out);
	}
	fputs("</svg>\n", out);
	for (size_t i = 0; i < drawing->subtitles.count; i++)
		free(drawing->subtitles.items[i]);
	free(drawing->subtitles.items);
	free(drawing->flame.boxes.items);
	free(drawing->colors);
}

void write_svg(const struct report *report, FILE *out)
{
	AUTO_VIEW struct view view = report_view(report, stack_style(report->options));
	struct drawing drawing = {report, &view, .out = out};

	VECTOR_PUSH(drawing.subtitles, describe_profile("", report));
	draw(&drawing);
}

void write_svg_diff(const struct comparison *comparison, FILE *out)
{
	AUTO_VIEW struct view view = comparison_view(comparison, stack_style(comparison->options));
	struct sentences sentences = total_change_of(comparison, &view).sentences;
	struct drawing drawing = {&comparison->after, &view, .is_diff = true, .out = out};

	VECTOR_PUSH(drawing.subtitles, describe_profile("Before: ", &comparison->before));
	VECTOR_PUSH(drawing.subtitles, describe_profile("After: ", &comparison->after));
	VECTOR_PUSH(drawing.subtitles, format_text("%s. A box's width is the mean of both sides.",
	                                           describe_normalization(comparison).text));
	for (size_t i = 0; i < sentences.count; i++)
		VECTOR_PUSH(drawing.subtitles, copy_text(sentences.items[i].text));
	draw(&drawing);
}
