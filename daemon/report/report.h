/*
 * A report is a profile after filtering, with the unit and the options that it is shown in. A
 * writer prints it in one format. Each writer is a file in write/, listed in format.c.
 */
#pragma once

#include "report/view.h"

struct report {
	const struct output_options *options;
	const struct profile *whole; /* Before the filters. Quality is judged on this. */
	const struct profile *profile; /* After the filters. */
	struct profile *filtered; /* Owns `profile`, where that is not `whole`. */
	struct measure measure;
	double total; /* Of `whole`: as in pprof, filters do not change what 100% is. */
};

/* Borrows the profile and the options. */
int report_init(struct report *report, const struct profile *profile,
                const struct output_options *options, struct error *error);
void report_deinit(struct report *report);
#define AUTO_REPORT __attribute__((cleanup(report_deinit)))

/* For the formats that show whole stacks, and know kinds of frame. */
struct view_style stack_style(const struct output_options *options);
struct view report_view(const struct report *report, struct view_style style);
/* --title, or what the profile measures. Safe to show. */
char *report_title(const struct report *report);
/* "CPU time: 5,874 samples at 99 Hz over 30.0 s" */
char *report_headline(const struct report *report);
/* "--focus main --user-only"; empty if there are none. Safe to show. */
char *describe_filters(const struct filter *filter);

struct comparison {
	const struct output_options *options;
	struct report before, after;
	enum normalization normalization; /* Never NORMALIZE_AUTO. */
	double scale; /* Brings the values of `before` to the scale of `after`. */
	double rate_scale; /* The part of `scale` that only evens out the sampling rates. */
	/* The weight of one sample before and after, for a side that has no sample counts. */
	double least_weight[2];
};

struct view comparison_view(const struct comparison *comparison, struct view_style style);

void write_folded(const struct report *report, FILE *out);
void write_svg(const struct report *report, FILE *out);
void write_top(const struct report *report, FILE *out);
bool report_shows_totals(const struct report *report); /* In place of write_top's table. */
void write_totals(const struct report *report, FILE *out);
void write_peek(const struct report *report, FILE *out);
void write_list(const struct report *report, FILE *out);
void write_pprof(const struct report *report, FILE *out);
void write_otlp(const struct report *report, FILE *out);
void write_speedscope(const struct report *report, FILE *out);
void write_json(const struct report *report, FILE *out);
void write_dot(const struct report *report, FILE *out);
void write_groups(const struct report *report, FILE *out);
int check_hist(const struct profile *profile, struct error *error);
void write_hist(const struct report *report, FILE *out);
extern const struct format hist_json_format; /* The hist format under --json. */
int check_tree(const struct profile *profile, struct error *error);
void write_tree(const struct report *report, FILE *out);
int check_trace(const struct profile *profile, struct error *error);
void write_trace(const struct report *report, FILE *out);
extern const struct format lanes_format; /* The trace format with the viewer's `lanes`. */
int check_perf_script(const struct profile *profile, struct error *error);
void write_perf_script(const struct report *report, FILE *out);

void write_folded_diff(const struct comparison *comparison, FILE *out);
void write_svg_diff(const struct comparison *comparison, FILE *out);
void write_top_diff(const struct comparison *comparison, FILE *out);
void write_json_diff(const struct comparison *comparison, FILE *out);
