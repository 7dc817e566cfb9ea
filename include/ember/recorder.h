/* What all three processes know of the flight recorder. This also compiles for BPF. */
#pragma once

/* Each part has a config key in [recorder], and an entry in the status. */
#define RECORDER_PARTS(X) X(waits) X(runs) X(memory) X(events)

#define RECORDER_PART_NUMBER(name) RECORDER_##name,
enum recorder_part {
	RECORDER_PARTS(RECORDER_PART_NUMBER) RECORDER_PART_COUNT
};

#define RECORDER_PART_NAME(name) #name,
static inline const char *recorder_part_name(enum recorder_part part)
{
	static const char *const names[] = {RECORDER_PARTS(RECORDER_PART_NAME)};

	return names[part];
}

#define SHORTEST_STALL 50000000LL
/* Resident sizes are kept in time buckets ("cells") of this many ns, aligned to the Unix epoch. */
#define RESIDENT_STEP 5000000000LL

/* The leaf frames of the recorder's events. A crash's adds the signal: "[crash SIGSEGV]". */
#define LEAF_OOM_KILL "[oom_kill]"
#define LEAF_CRASH "[crash"
#define LEAF_START "[start]"
/* A program seen running in a unit or container, recorded to detect new builds. */
#define LEAF_PROGRAM "[program]"
