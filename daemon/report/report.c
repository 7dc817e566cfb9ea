#include "report/report.h"

#include "base/clock.h"
#include "base/text.h"
#include "ember/limits.h"
#include "report/labels.h"

/* A saved profile may hold inlined frames from an earlier --lines or --inline. */
static bool has_unwanted_inlined_frames(const struct profile *profile,
                                        const struct output_options *options)
{
	if (output_needs_lines(options) || profile->info.foreign || options->format->lossless)
		return false;
	for (uint32_t id = 1; id < profile->frames.count; id++)
		if (frame_is_inlined_on_request(profile_frame(profile, id)))
			return true;
	return false;
}

int report_init(struct report *report, const struct profile *profile,
                const struct output_options *options, struct error *error)
{
	struct filter filter = options->filter;

	*report = (struct report){options, profile, profile};
	TRY(measure_choose(&profile->info, options->value, &report->measure, error));
	report->total = measure_total(&report->measure, profile);
	filter.without_inlined = has_unwanted_inlined_frames(profile, options);
	bool promotes = profile->attributes.size &&
	                root_keys_labels(&options->by) & LABEL_BIT(LABEL_CUSTOM);
	if (filter_is_set(&filter) || promotes)
		report->profile = report->filtered = profile_filter(profile, &filter);
	if (promotes)
		root_keys_promote(&options->by, report->filtered);
	return filter_check(&filter, error);
}

void report_deinit(struct report *report)
{
	profile_destroy(report->filtered);
}

int output_write(const struct profile *profile, const struct output_options *options, FILE *out,
                 struct error *error)
{
	AUTO_REPORT struct report report = {0};

	TRY(report_init(&report, profile, options, error));
	if (options->format->check)
		TRY(options->format->check(report.whole, error));
	options->format->write(&report, out);
	TRY(pattern_check(&options->peek, error));
	TRY(pattern_check(&options->list, error));
	return report.profile->rows.count > 0 || report_shows_totals(&report);
}

struct view_style stack_style(const struct output_options *options)
{
	return (struct view_style){.comm_root = true,
	                           .limited = true,
	                           .split_kinds = true,
	                           .reversed = options->reverse};
}

struct view report_view(const struct report *report, struct view_style style)
{
	/* Other tools rarely record a frame's kind, so merged stacks would not line up. */
	style.split_kinds &= !report->profile->info.foreign;

	struct view view = view_start(report->options, style);
	view_add(&view, report->profile, &report->measure);
	view_limit_paths(&view);
	return view;
}

static char *copy_clean(const char *text)
{
	char clean[EMBER_MAX_NAME + 1];

	text_clean(clean, sizeof(clean), text, strlen(text));
	return copy_text(clean);
}

char *report_title(const struct report *report)
{
	const struct profile_info *info = &report->whole->info;

	if (report->options->title)
		return copy_clean(report->options->title);
	if (info->measure[0])
		return format_text("%s (%s)", profile_types[info->type].title, info->measure);
	return copy_text(profile_types[info->type].title);
}

char *report_headline(const struct report *report)
{
	AUTO_FREE char *title = report_title(report);
	int64_t duration = profile_duration(report->whole);
	char rate[48] = "";
	char length[48] = "";
	char lost[128] = "";

	if (report->measure.frequency > 0)
		snprintf(rate, sizeof(rate), " at %.6g Hz", report->measure.frequency);
	if (duration > 0)
		snprintf(length, sizeof(length), " over %.1f s", (double)duration / SECOND);
	if (report->whole->losses.count > 0)
		snprintf(lost, sizeof(lost), ", beside %s samples lost host-wide",
		         format_count(profile_sum_losses(report->whole).count).text);
	return format_text("%s: %s%s%s%s", title,
	                   measure_words(&report->measure, report->total).text, rate, length, lost);
}

char *describe_filters(const struct filter *filter)
{
	const char *const words[][2] = {
		{" --focus ", filter->focus.text},
		{" --ignore ", filter->ignore.text},
		{" --hide ", filter->hide.text},
		{" --show-from ", filter->show_from.text},
		{" --user-only", filter->user_only ? "" : NULL},
		{" --kernel-only", filter->kernel_only ? "" : NULL},
	};
	AUTO_BUFFER struct buffer text = {0};

	for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
		for (int part = 0; part < 2 && words[i][1]; part++)
			buffer_append(&text, words[i][part], strlen(words[i][part]));
	return copy_clean(buffer_text(&text) + (text.size > 0));
}
