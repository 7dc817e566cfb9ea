/* What the kinds of finding share. Each kind is a file, and a line in explain.c. */
#pragma once

#include <math.h>

#include "analysis/explain/explain.h"
#include "base/text.h"
#include "profile/diff.h"
#include "profile/service.h"
#include "report/measure.h"

/* Continues enum thread_state: the part of `runnable` that a CPU limit caused. */
#define THROTTLED STATE_COUNT
#define ON_CPU STATE_USER
/* The factor by which CPU time or waiting time must grow to be a finding. */
#define LEAST_CPU_FACTOR 1.4
#define LEAST_WAIT_FACTOR 2
/* The shortest stall worth a finding: a busy host has shorter ones by chance. */
#define LEAST_STALLED (110 * MILLISECOND)
/* Memory growth of this much has a `size` of 1, like a thread that lost all of its time. */
#define FULL_GROWTH (200.0 * MIB)

/* The processes of one name, in one unit or container. */
struct program {
	const char *comm, *unit;
	const char *container; /* Its name, which outlasts a restart, or else its id. */
	const char *namespace;
	struct service_name service; /* Only of a pod. */
	uint32_t pid; /* 0 if it has several. */
	bool was_present; /* In the baseline. */
	/* Nanoseconds, by state. The baseline's are scaled to the range's length. */
	struct amount time[STATE_COUNT + 1];
	/* The variance of the change in `time`, estimated from the baseline's steps. */
	double scatter[STATE_COUNT + 1];
};

enum finding_kind {
	FINDING_CPU,
	FINDING_WAIT,
	FINDING_RUNNABLE,
	FINDING_THROTTLED,
	FINDING_STALL,
	FINDING_MEMORY,
	FINDING_EVENT,
};

/* It owns its texts. */
struct finding {
	enum finding_kind kind;
	uint32_t program;
	int state;
	/* Ranks the findings: 1 is a thread that lost the whole length of the range. */
	double size;
	double excess; /* The extra time over the range's length, before any weight or discount. */
	char *summary, *function, *command;
	char *aside; /* A short form, for when it is merged into another finding: "grew by 3 MB". */
	char *neighbour; /* For a wait in the run queue, the process that had the CPU. */
	const char *event; /* For FINDING_EVENT, one of event_kind_names. Not owned. */
	bool is_merged;
};

struct inquiry {
	const struct evidence *evidence;
	double duration; /* Of the range, as far as it was sampled. */
	bool is_selected; /* The user gave a selector. */
	struct intern keys;
	VECTOR(struct program) programs;
	VECTOR(struct finding) findings;
};

#define NO_PROGRAM UINT32_MAX

/* The program of each of the profile's label sets. The caller frees them. */
uint32_t *programs_of(struct inquiry *inquiry, const struct profile *profile);
/* The factor that scales the baseline to the range's length; 0 if either was not recorded. */
double scale_of(struct profile *const sides[SIDES]);
/* `state_of` gives the index of `time` that a row counts for. */
typedef int row_state(const struct profile *profile, const struct row *row);
void add_times(struct inquiry *inquiry, struct profile *const sides[SIDES],
               const struct profile *steps, row_state *state_of);
/* The least growth that is more than sampling noise. */
double noise_of(struct amount amount);
/* The least growth in `state` that exceeds sampling noise and the program's usual variation. */
double least_growth(const struct program *program, int state);

/* The caller frees the results of these two functions. */
char *program_name(const struct inquiry *inquiry, uint32_t id);
/* "emberctl VERB RANGE SELECTION OPTIONS", with the baseline too if the verb is diff. */
char *command_for(const struct inquiry *inquiry, uint32_t program, const char *verb,
                  const char *options);

/* The baseline's figure for a sentence: "0.2 s", or "none". */
static inline struct short_text format_before(double nanoseconds)
{
	return nanoseconds > 0 ? format_waited(nanoseconds) : (struct short_text){"none"};
}

/* A hundred threads behind one lock are not a hundred times the trouble. */
static inline double discount_crowd(double threads)
{
	return threads > 1 ? 1 + log(threads) : threads;
}

void find_cpu(struct inquiry *inquiry);
void find_waits(struct inquiry *inquiry);
void find_stalls(struct inquiry *inquiry);
void find_memory(struct inquiry *inquiry);
void find_events(struct inquiry *inquiry);

/* These two fill the programs' times, before any of the above. */
void add_cpu_times(struct inquiry *inquiry);
void add_waiting_times(struct inquiry *inquiry);
/* Below these, in nanoseconds, a rise is not worth a finding however certain it is. */
double least_cpu_rise(const struct inquiry *inquiry);
double least_wait_rise(const struct inquiry *inquiry);
/* "on locks" */
const char *state_words(int state);
/* A state's weight in the ranking. Network waits and sleeps count less: they are often symptoms. */
double state_weight(int state);
/* Leaves one finding for each cause, and marks the others as merged. */
void merge_findings(struct inquiry *inquiry);
