/* What all three processes know of the flight recorder. This also compiles for BPF. */
#pragma once

/* Each has a key in [recorder], and an entry in the status. */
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
/* Resident sizes are kept for cells of this many nanoseconds, counted from the Unix epoch. */
#define RESIDENT_STEP 5000000000LL

/* The last frame of an event. A crash's also has its signal, after a space. */
#define LEAF_OOM_KILL "[oom_kill]"
#define LEAF_CRASH "[crash"
#define LEAF_START "[start]"
#define LEAF_PROGRAM "[program]" /* One that a unit or container runs: its build may be new. */
