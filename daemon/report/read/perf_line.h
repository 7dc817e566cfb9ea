/* The lines of `perf script`. Its -F option chooses their fields, but not the order of those. */
#pragma once

#include "report/read/input.h"

/* The field by which the end of the thread's name is found. A name may hold anything. */
enum perf_anchor {
	ANCHOR_TIME,
	ANCHOR_EVENT,
	ANCHOR_NONE, /* Only perf's column widths tell the fields apart. */
};

/* [COMM] [PID[/TID]] [[CPU]] [MODE] [DATE TIME] [SECONDS.FRACTION:] [PERIOD] [EVENT:] [REST] */
struct perf_header {
	struct slice comm, event;
	struct labels labels;
	int ids; /* How many. A lone one is the thread's, unless -F asked for the pid alone. */
	int64_t time;
	double period;
	const char *rest;
	struct slice frame; /* The part of `rest` that stands for a sample without a stack. */
};

/* With `lacks_ids`, the 7 of "worker 7" is read as part of the name, not as an id. */
bool perf_parse_header(const char *line, enum perf_anchor anchor, bool lacks_ids,
                       struct perf_header *ret);

/* ADDRESS [SYMBOL[+OFFSET]] [(MODULE)] */
struct perf_frame {
	uint64_t address;
	struct slice symbol, offset, module;
};

bool perf_parse_frame(struct slice text, struct perf_frame *ret);
/* Whether it is aligned as perf aligns a frame, or ends in a module. */
bool perf_is_surely_frame(const char *line);
/* Registers, instructions, source code and the other fields that follow a stack. */
bool perf_is_trailer(const char *line);

static inline bool slice_is(struct slice slice, const char *text)
{
	return slice.length == strlen(text) && memcmp(slice.text, text, slice.length) == 0;
}
