/*
 * Opens the collector's perf events. Debian's and Ubuntu's kernels demand CAP_SYS_ADMIN for that,
 * so the supervisor does it. The collector names a kind of event, and never sets its attributes.
 */
#pragma once

#include <stdint.h>

enum perf_kind {
	PERF_PROCESS_RECORDS, /* Forks, execs, mappings and exits. The only kind that starts
	                         enabled. */
	PERF_BPF_TIMER,
	PERF_SAMPLING_TIMER, /* Writes samples to its own ring. */
	PERF_MINOR_FAULTS,
	PERF_MAJOR_FAULTS,
	PERF_RESUME_KPROBE, /* Where a thread gets a CPU back. It fires on every CPU. */
	/* For --event. They only run a BPF program, and write no samples. */
	PERF_SOFTWARE,
	PERF_HARDWARE,
	PERF_RAW,
	PERF_TRACEPOINT, /* These three fire on every CPU. */
	PERF_KPROBE,
	PERF_KRETPROBE,
	PERF_TRACEFS, /* Not a perf event: opens the root of tracefs. */
	PERF_KIND_COUNT
};

/* The most that fits in a perf record. Each sample takes this much, however small its stack. */
#define PERF_STACK_COPY 65528

/* Sent as one packet. The answer is an int, 0 or -errno; with 0 the event's fd is attached. */
struct perf_request {
	uint32_t kind;
	uint32_t cpu;
	uint64_t period; /* For timers and counters. */
	uint64_t wakeup_bytes; /* For kinds with a ring. */
	uint64_t config; /* Which counter or tracepoint. */
	char function[128]; /* For a kprobe. */
};

/* A descriptor, or -errno: -ENODEV if the CPU is offline. Any thread may call it. */
int perf_open(const struct perf_request *request);
/* The shortest period that a counter for --event may have. */
uint64_t perf_shortest_period(enum perf_kind kind, uint64_t config);
/* From now on this process asks the supervisor, on a SOCK_SEQPACKET socket. */
void perf_open_through(int supervisor_fd);
/* In the supervisor: answers one request. -EPIPE once the collector has gone. */
int perf_open_serve(int socket);
