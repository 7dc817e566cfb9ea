/* RANGE: which time range a question is about. Times are read in this process's zone. */
#pragma once

#include "base/clock.h"
#include "base/units.h"
#include "profile/select.h"
#include "profile/waits.h"

#define RANGE_DEFAULT_LENGTH (5 * MINUTE)
#define RANGE_LENGTH_FOR_A_TRACE (2 * HOUR)

/* Zeroed, it means the last five minutes. Free it with options_deinit. */
struct range_request {
	int64_t last;
	char *from, *to;
	char *word; /* The whole range at once: "13:00..13:30", "-2h..-1h", "14:05+10m". */
	bool align;
};

extern const struct option_group range_options;

static inline bool range_is_given(const struct range_request *request)
{
	return request->last || request->from || request->to || request->word;
}

/* The fields that all queries of the history share. */
struct history_request {
	struct range_request range;
	struct selector selector;
	enum profile_type type;
	struct wait_selector waits;
	struct span span; /* Once `range` is resolved. */
};

/* Entries for the option groups of a struct that begins with a history_request. */
/* clang-format off */
#define HISTORY_OPTIONS {&range_options}, {&selector_options, offsetof(struct history_request, selector)}
#define HISTORY_TYPE_OPTIONS {&profile_type_options, offsetof(struct history_request, type)}, \
	{&wait_selector_options, offsetof(struct history_request, waits)}
/* clang-format on */

/* -EINVAL for a range that is misspelt, ambiguous, empty or yet to come. */
int range_resolve(const struct range_request *request, int64_t now, struct span *ret,
                  struct error *error);
/* Sets `span`. A query by trace id with no range covers 2 h, the default time that ids are kept. */
int history_request_resolve(struct history_request *request, int64_t now, struct error *error);
/* Like range_resolve(), for a range in one word. */
int range_parse(const char *word, int64_t now, struct span *ret, struct error *error);

/* Whether `text` is meant as a one-word range, valid or not. Text with a '/' never is. */
bool range_is_word(const char *text);

/* "1798188764.25": exact, and the same in every zone. This is what a client sends. */
struct short_text format_unix_time(int64_t time);
/* "2026-12-25 14:05:30", with milliseconds if there are any. */
struct short_text format_local_time(int64_t time);

struct span_text {
	char text[160];
};

/* "2026-12-25 14:00:00 to 14:05:00 CET (5m)" */
struct span_text format_span(struct span span);

struct span_list {
	struct span *items;
	size_t count, capacity;
};

static inline void span_list_deinit(struct span_list *list)
{
	free(list->items);
}
#define AUTO_SPAN_LIST __attribute__((cleanup(span_list_deinit)))

/*
 * The parts of what was asked for, up to `now`, in which sampling did not run. Slivers that come
 * of rounding are left out.
 */
struct span_list profile_gaps(const struct profile *profile, int64_t now);

static inline bool span_is_empty(struct span span)
{
	return span.end <= span.start;
}

static inline struct span span_intersection(struct span left, struct span right)
{
	return (struct span){MAX(left.start, right.start), MIN(left.end, right.end)};
}

static inline bool span_holds(struct span span, int64_t time)
{
	return time >= span.start && time < span.end;
}

/* The smallest span that holds both. */
static inline struct span span_union(struct span left, struct span right)
{
	if (span_is_empty(left) || span_is_empty(right))
		return span_is_empty(left) ? right : left;
	return (struct span){MIN(left.start, right.start), MAX(left.end, right.end)};
}
