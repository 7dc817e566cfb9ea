/*
 * A process here is one program in one pid, with its mappings, names and cgroup. The table of them
 * follows fork, exec and mmap records, so that a sample meets its process as that was at the time.
 * Nothing in this header blocks.
 */
#pragma once

#include "model/label_source.h"
#include "model/raw_sample.h"
#include "process/cgroup.h"
#include "process/space.h"

/* Pids from the parent up, as of when the process was first seen. Zeros follow the last known. */
struct ancestors {
	uint32_t pids[4];
};

struct remembered_cgroup {
	uint64_t token;
	struct cgroup *cgroup;
	bool is_disputed; /* The last reading for its token gave another. */
};

/* One program in one process: a fork or an exec makes a new one. */
struct process {
	uint32_t pid, parent_pid;
	struct ancestors ancestors;
	uint32_t serial; /* Unlike the pid, never used again. */
	uint32_t references;
	struct space *space;
	/* An address in its executable, from the exec until that file is opened. */
	struct proc_addr program_at;
	char comm[TASK_NAME_SIZE]; /* Empty if unknown. */
	char *exe; /* The executable's base name; "" for none, and NULL until it is known. */
	int64_t exe_checked_at;
	struct cgroup *cgroup;
	uint64_t cgroup_token; /* The token that `cgroup` was read for. */
	/* What BPF read at its exec, for when it has gone before /proc can be read. */
	struct remembered_cgroup first_cgroup;
	uint32_t trees; /* A bit for each stream that follows this process and its descendants. */
	uint32_t advice; /* For LABEL_ADVICE. */
	struct interpreter interpreter; /* The interpreter last found in it. */
	struct proc_addr interpreter_at; /* An address in that interpreter's code. */
	struct label_source label_source;
	int64_t label_source_due; /* When to send `label_source` to BPF again. */
	/* What it has published for OpenTelemetry's readers. */
	struct {
		char *service;
		struct buffer keys; /* The keys of its threads' attributes, each NUL-ended. */
		int64_t read_at, due;
	} published;
	/* How many mappings it had at the last search for an interpreter. */
	uint32_t mappings_searched;

	int64_t born; /* 0 if its fork or exec was not seen. */
	int64_t last_seen;
	int64_t listed_at; /* When the recorder's sweep last listed it. It is kept for the next. */
	int64_t maps_read_at, maps_pause;
	/* mremap leaves no record, so new anonymous code may since have replaced a file's. */
	struct {
		int64_t suspected_at, sought_at, found_at;
		unsigned searches;
	} moves;
	bool is_busy; /* A worker is reading about it. */
	bool has_threads, leader_exited, thread_exited;
	bool is_gone; /* It has left the table; its pid may be another's. */
	UT_hash_handle hh;
};

#define CGROUPS_REMEMBERED 64
#define EXITS_REMEMBERED 1024

/* A zeroed table is empty and ready. */
struct processes {
	struct process *by_pid;
	struct images images;
	int64_t records_lost_at; /* What was known only before this may be out of date. */
	uint32_t last_serial;
	uint32_t exited[EXITS_REMEMBERED], exits; /* A ring of the pids that last exited. */

	/* For each stream, a process that becomes a tree's root at its next exec. */
	struct {
		uint32_t pid;
		int64_t since;
	} tree_roots[32];

	/* Only for the `perf` sampler, whose samples carry no names. */
	bool tracks_threads;
	struct thread *threads;

	/* Cgroups by token, for processes that ended before /proc could be read. */
	struct remembered_cgroup cgroups[CGROUPS_REMEMBERED];
};

void processes_deinit(struct processes *table);
void processes_apply(struct processes *table, const struct process_event *event);
/* The mapping that a record or a line of the maps describes. */
struct mapping processes_mapping(struct processes *table, const struct process_event *event,
                                 int64_t born);

struct process *processes_find(const struct processes *table, uint32_t pid);
struct process *processes_get(struct processes *table, uint32_t pid, int64_t now); /* Or adds it. */
/* The process of a sample. Fills in the names that the sample lacks, where they are known. */
struct process *processes_of_sample(struct processes *table, struct raw_sample *sample);
void processes_name_thread(struct processes *table, uint32_t tid, const char *name);

/*
 * Sets `exe` for a process whose exec was not seen. During an exec it stays NULL until the program
 * is mapped. `tid` is any of its threads.
 */
void processes_find_exe(const struct processes *table, struct process *process, uint32_t tid);

/* The mapping of its executable, or NULL. */
const struct mapping *process_program_mapping(const struct process *process,
                                              const struct space *space);

/* Makes the stream follow `root`, from its next exec, and its descendants. 0 stops following. */
void processes_follow_tree(struct processes *table, int stream, uint32_t root, int64_t now);

struct process *process_share(struct process *process);
void process_release(struct process *process); /* NULL is fine. */

/* The ids to try in /proc for a process: its sampled thread, itself, and then its ancestors. */
struct lineage {
	uint32_t ids[7];
	size_t own; /* How many of the ids are the process's own. */
	size_t count;
};

struct lineage processes_lineage(const struct processes *table, const struct process *process,
                                 uint32_t tid);

/* Forgets the mappings of the longest idle processes, until `most` are left. */
void processes_shed_mappings(struct processes *table, size_t most);
/* Forgets the processes that have ended, and the longest idle ones if there are too many. */
void processes_sweep(struct processes *table, int64_t now);
