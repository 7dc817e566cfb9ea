/* Turns the records of both samplers into raw samples and process events. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "model/process_event.h"
#include "model/raw_sample.h"

/* What the readers below expect the events to have been opened with. */
#define PERF_EVENT_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define PERF_SAMPLE_FIELDS                                                                        \
	(PERF_EVENT_FIELDS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | \
	 PERF_SAMPLE_STACK_USER)
#ifdef __x86_64__
#define PERF_USER_REGISTERS 0xff01ffULL /* All but the flags and the segments. */
#else
#define PERF_USER_REGISTERS ((1ULL << REGISTER_COUNT) - 1)
#endif

/* Each gives false for a record of another kind. The result points into the record. */
bool read_process_event(struct cursor record, struct process_event *ret);
/* The weight is the timer's period. The CPU and the streams are left to the caller. */
bool read_perf_sample(struct cursor record, struct raw_sample *ret);
bool read_bpf_sample(struct cursor record, struct raw_sample *ret);
