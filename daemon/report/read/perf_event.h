/* What an event's name in `perf script` says about the samples. */
#pragma once

#include "report/read/perf_line.h"

struct perf_event_name {
	char *plain; /* "cycles", whichever kind of core counted them, and without modifiers. */
	char *exact; /* The same, with ":u" or ":k" if only one mode was sampled. */
	char *printed; /* As perf prints it, without modifiers at the end: "cpu_core/cycles/". */
};

struct perf_event_name perf_event_name(struct slice text);
void perf_event_name_deinit(struct perf_event_name *name);

void perf_event_set_type(struct profile_info *info, const char *plain, bool has_period);
