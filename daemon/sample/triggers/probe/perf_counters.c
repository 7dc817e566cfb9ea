/* software: and hardware: events. Each overflow of a counter stands for its period. */
#include <ctype.h>
#include <linux/perf_event.h>

#include "base/text.h"
#include "host/cpus.h"
#include "sample/triggers/probe/attachment.h"

#define MILLION 1000000
#define RAW_PERIOD 100000

struct counter {
	const char *name, *alias;
	enum perf_kind kind;
	uint64_t config;
	uint32_t period;
};

static const struct counter counters[] = {
	{"cpu-clock", "cpu", PERF_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, MILLION},
	{"task-clock", "", PERF_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, MILLION},
	{"page-faults", "faults", PERF_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1},
	{"minor-faults", "", PERF_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, 1},
	{"major-faults", "", PERF_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1},
	{"context-switches", "cs", PERF_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 1},
	{"cpu-migrations", "", PERF_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, 1},
	{"alignment-faults", "", PERF_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS, 1},
	{"emulation-faults", "", PERF_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS, 1},
	{"cycles", "cpu-cycles", PERF_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, MILLION},
	{"instructions", "", PERF_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, MILLION},
	{"cache-references", "", PERF_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, 100000},
	{"cache-misses", "", PERF_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 10000},
	{"branches", "branch-instructions", PERF_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
         MILLION},
	{"branch-misses", "", PERF_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 10000},
	{"bus-cycles", "", PERF_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, 100000},
	{"frontend-stalls", "", PERF_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, MILLION},
	{"backend-stalls", "", PERF_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, MILLION},
	{"ref-cycles", "", PERF_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, MILLION},
};

static bool is_of_source(const struct counter *counter, const struct event_spec *spec)
{
	return (counter->kind == PERF_SOFTWARE) == (spec->source == FROM_SOFTWARE);
}

static bool find_counter(const struct event_spec *spec, struct counter *ret)
{
	char *end;

	for (size_t i = 0; i < ARRAY_LENGTH(counters); i++) {
		*ret = counters[i];
		if (is_of_source(ret, spec) && spec->name[0] &&
		    (text_equal(spec->name, ret->name) || text_equal(spec->name, ret->alias)))
			return true;
	}
	if (spec->source != FROM_HARDWARE || spec->name[0] != 'r' ||
	    !isxdigit((unsigned char)spec->name[1]))
		return false;
	*ret = (struct counter){.kind = PERF_RAW, strtoull(spec->name + 1, &end, 16), RAW_PERIOD};
	return !*end;
}

static int explain(int status, const struct event_spec *spec, struct error *error)
{
	if (spec->source == FROM_HARDWARE && (status == -ENOENT || status == -EOPNOTSUPP))
		return fail(
			error, -ENOTSUP,
			"this machine has no hardware counter for %s, as in most virtual machines: "
			"use --type cpu, or software:cpu-clock or software:page-faults",
			spec->name);
	return fail(error, status, "the counter %s did not open (%s): see emberctl probes '%s:*'",
	            spec->name, strerror(-status), event_source_names[spec->source]);
}

int perf_counters_attach(struct attachment *attachment, struct error *error)
{
	const struct event_spec *spec = attachment->spec;
	struct counter counter;

	if (!find_counter(spec, &counter))
		return fail(error, -ENOENT, "there is no %s event '%s': see emberctl probes '%s:*'",
		            event_source_names[spec->source], spec->name,
		            event_source_names[spec->source]);
	/* --max-overhead does not apply to counters, so a minimum period bounds their cost. */
	uint32_t period = spec->period ?: counter.period;
	uint32_t least =
		MAX(counter.period / 10, perf_shortest_period(counter.kind, counter.config));
	if (period < least || period > INT32_MAX)
		return fail(error, -EINVAL,
		            "a period of %u would interrupt too often: give %s at least %u", period,
		            spec->name, least);
	for (int cpu = 0, count = cpus_possible(); cpu < count; cpu++) {
		struct perf_request request = {counter.kind, cpu, period, .config = counter.config};
		int status = probes_attach(
			&attachment->in_kernel, perf_open(&request),
			trigger_program(attachment->trigger, "ember_counter"),
			attachment_cookie(attachment, (union probe_action){.number = period}));
		if (status < 0 && status != -ENODEV) /* An offline CPU gives ENODEV. */
			return explain(status, spec, error);
	}
	return attachment->in_kernel.count ? 0 : explain(-ENOENT, spec, error);
}

int perf_counters_list(const struct event_spec *pattern, struct intern *listing,
                       struct error *error)
{
	for (const struct counter *each = counters; each < counters + ARRAY_LENGTH(counters);
	     each++) {
		if (!is_of_source(each, pattern) || !event_spec_matches(pattern, NULL, each->name))
			continue;
		AUTO_CLOSE int fd = perf_open(&(struct perf_request){each->kind, 0, each->period,
		                                                     .config = each->config});
		if (fd >= 0)
			listing_add(listing, pattern->source, each->name);
	}
	return 0;
}
