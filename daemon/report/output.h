/* OUTPUT: how a profile is filtered and written, the same for emberctl and for the routes. */
#pragma once

#include <string.h>

#include "profile/filter.h"

struct report;
struct comparison;

struct format {
	const char *name;
	const char *endings[5]; /* Of the file names that imply it. Ends with NULL. */
	const char *content_type;
	bool binary; /* Not for a terminal. */
	bool lossless; /* Keeps every frame, with or without --lines. */
	bool shows_addresses;
	bool needs_times; /* Rows must keep their own times, not be summed over the range. */
	/* It shows threads over time, so it needs their states, wakers and events. */
	bool shows_threads;
	uint32_t labels; /* What it shows whatever --by says, as bits by enum label. */
	/* NULL if the format can show any profile. */
	int (*check)(const struct profile *profile, struct error *error);
	void (*write)(const struct report *report, FILE *out);
	void (*write_diff)(const struct comparison *comparison, FILE *out); /* NULL if it cannot. */
};

extern const struct format formats[]; /* Ends with a format that has no name. */

/* NULL if there is none. Letter case does not matter. */
const struct format *format_named(const char *name);
const struct format *format_of_path(const char *path);
/* Adds the formats' names to the error's message, and returns -EINVAL. */
int list_formats(bool for_diff, struct error *error);

#define LONGEST_LABEL_KEY 127

struct root_key {
	enum label label;
	char custom[LONGEST_LABEL_KEY + 1]; /* With LABEL_CUSTOM, the program's own key. */
};

/* The labels that become root frames, outermost first. */
struct root_keys {
	struct root_key keys[LABEL_COUNT];
	size_t count;
	bool given; /* If not, each format has its own default. */
};

enum value_choice {
	VALUE_AUTO,
	VALUE_SAMPLES,
	VALUE_TIME,
	VALUE_BYTES,
	VALUE_COUNT
};
enum sort_order {
	SORT_FLAT,
	SORT_CUM,
	SORT_NAME
};

extern const char *const sort_order_names[]; /* Ends with NULL. */

/* Start zeroed, then options_init and options_deinit with each group that is accepted. */
struct output_options {
	const struct format *format; /* NULL until given or settled. */
	struct root_keys by;
	enum value_choice value;
	bool annotate, all_frames;
	bool lines; /* Shows lines and inlined frames, which the caller must have added. */
	bool inlined; /* The same, but frames are not split by line. */
	struct filter filter;
	int64_t limit; /* Negative for the format's own default; 0 for no limit. */
	enum sort_order sort;
	struct pattern peek;
	char *title;
	int64_t width;
	bool reverse, inverted;
	bool json; /* For hist. */
	/* Only in routes. The first two are for json, and `lanes` is for trace. */
	bool front_coded, own_frames, lanes;

	struct pattern list;
	struct text_list source_path;
};

extern const struct option_group output_options_group;
/* Fields of the same struct that only routes take. */
extern const struct option_group output_viewer_options_group;
/* Fields of the same struct whose use reads local files: never accept these from a route. */
extern const struct option_group output_local_options_group;

/*
 * Call once all options are read. Chooses the format from --format, --peek or --list, the ending
 * of `path` (NULL or "-" for none), and last `fallback`, a format's name. Fails with -EINVAL, which
 * is wrong usage, for an unknown ending and for options that contradict each other.
 */
int output_settle(struct output_options *options, const char *path, const char *fallback,
                  struct error *error);

/* What settled options need of a profile: labels as bits by enum label, and source lines. */
uint32_t output_labels(const struct output_options *options);
bool output_needs_lines(const struct output_options *options);
bool output_needs_addresses(const struct output_options *options);
/* Also true for --by a trace or span id, since summing rows drops those ids. */
bool output_needs_times(const struct output_options *options);

/* A row has one weight, so for a type with two measures --value decides what is captured. */
enum profile_type output_type_to_capture(const struct output_options *options,
                                         enum profile_type type);
/* Fails with -EINVAL if a profile of this type has no such --value: ask before a long capture. */
int output_check_type(const struct output_options *options, enum profile_type type,
                      struct error *error);

/*
 * Filters and writes, with settled options. Returns 1, or 0 if no sample was left to show (the
 * output is valid all the same), or -errno. The caller checks `out` for write errors. Threads may
 * call this at once with options of their own.
 */
int output_write(const struct profile *profile, const struct output_options *options, FILE *out,
                 struct error *error);
