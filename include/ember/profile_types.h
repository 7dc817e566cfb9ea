/*
 * The types of profile. A new trigger is a folder in daemon/sample/triggers/ and an entry here.
 * The order gives the stored numbers, so new types go at the end. This also compiles for BPF.
 */
#pragma once

/*
 * X(TYPE, trigger, pprof's names for the count and the weight, struct profile_type_info's fields)
 * `trigger` names a `const struct trigger_kind NAME_trigger`. Types that name the same trigger
 * share one loaded BPF object. If a trigger has a `const struct parameter_table NAME_parameters`,
 * one of its types is listed with P instead of X.
 */
/* clang-format off */
#define TRIGGERED_PROFILE_TYPES(X, P) \
	P(OFFCPU, waiting, "samples", "off_cpu", "offcpu", "Off-CPU time", WEIGHT_NANOSECONDS) \
	X(WALL, waiting, "samples", "wall", "wall", "Wall-clock time", WEIGHT_NANOSECONDS) \
	X(LOCK, waiting, "contentions", "lock_wait", "lock", "Time waiting for locks", \
	  WEIGHT_NANOSECONDS) \
	P(SYSCALL, syscall, "calls", "syscall", "syscall", "Time in system calls", \
	  WEIGHT_NANOSECONDS, "call") \
	P(ALLOC, alloc, "alloc_objects", "alloc_space", "alloc", "Memory allocated", WEIGHT_BYTES, \
	  "call", "probes add a microsecond or two to each call of the allocator") \
	X(INUSE, inuse, "inuse_objects", "inuse_space", "inuse", "Memory in use", WEIGHT_BYTES, \
	  "block", "probes add up to 20 microseconds to each malloc and its free") \
	X(FAULTS, faults, "samples", "faults", "faults", "Page faults", WEIGHT_EVENTS, "fault") \
	X(SPAWN, spawn, "samples", "spawns", "spawn", "New threads and processes", WEIGHT_EVENTS, \
	  "new task") \
	X(RSS, rss, "samples", "resident_growth", "rss", "Growth of resident memory", WEIGHT_BYTES, \
	  .keeps_rows = true) \
	X(STALLS, stalls, "stalls", "stalled", "stalls", "Stalls", WEIGHT_NANOSECONDS, \
	  .keeps_rows = true, .is_internal = true) \
	X(RESIDENT, resident, "samples", "byte_seconds", "resident", "Resident size", WEIGHT_EVENTS, \
	  .is_internal = true) \
	X(EVENTS, events, "events", "resident", "events", "Events", WEIGHT_BYTES, \
	  .keeps_rows = true, .is_internal = true) \
	X(GOROUTINE, goroutine, "goroutine", "goroutine_time", "goroutine", "Goroutines", \
	  WEIGHT_NANOSECONDS, "goroutine", .averages = "goroutines") \
	X(IO, io, "calls", "io", "io", "Bytes read and written", WEIGHT_BYTES, "call", \
	  .by_time = PROFILE_IO_TIME, .is_sensitive = true) \
	X(IO_TIME, io_time, "calls", "io_time", "io-time", "Time in reads, writes and syncs", \
	  WEIGHT_NANOSECONDS, "call", .is_sensitive = true) \
	P(PROBE, probe, "events", "event", "event", "Probed events", WEIGHT_EVENTS, "event", \
	  .is_sensitive = true, .has_bins = true)

#define TYPE_LEFT_OUT(...)
#define PROFILE_TYPE_ENUMERATOR(type, ...) PROFILE_##type,
enum profile_type {
	/* Imported from a file whose sample type is another one, or is not stated. */
	PROFILE_OTHER,
	PROFILE_CPU, /* Sampled by the timers, which need no trigger. */
	TRIGGERED_PROFILE_TYPES(PROFILE_TYPE_ENUMERATOR, PROFILE_TYPE_ENUMERATOR)
	PROFILE_TYPE_COUNT,
};
/* clang-format on */

/*
 * Holds a struct of the trigger's own, without pointers, which only its folder reads. Zero is each
 * field's default. The collector gets the bytes from the server, so any value must be harmless.
 */
struct trigger_parameters {
	char bytes[1024];
	long long min_block; /* Several triggers share this one. */
} __attribute__((aligned(8)));
