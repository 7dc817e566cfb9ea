/* Asks /proc about a process. These calls may block, and touch no shared table. */
#pragma once

#include "base/buffer.h"
#include "model/pid_list.h"
#include "process/process.h"

/* The file whose place in memory suggests that the mapping at `start` is a copy of its code. */
struct listed_anchor {
	uint64_t start;
	struct process_event file;
};

/* The executable mappings of a process, as the events that would have announced them. */
struct maps_listing {
	VECTOR(struct process_event) mappings;
	VECTOR(struct listed_anchor) anchors;
	int64_t read_at;
	uint32_t ancestor; /* The ancestor whose maps were read in place of the process's, or 0. */
};

/*
 * Reads the maps of the first of the lineage whose memory holds `stack_pointer`, the sample's stack
 * pointer. That skips a process that has since run another program, and lets a parent stand in for
 * a child that only forked. A pointer of 0 matches any process. False if there is none.
 */
bool procfs_read_maps(const struct lineage *lineage, struct proc_addr stack_pointer,
                      struct maps_listing *ret);
/* Whatever the process or thread has mapped now; nothing if it has ended. */
struct maps_listing procfs_list_code(uint32_t id);
/* Parses one line of the maps in place. Gives its permissions as bits, or 0 if it is malformed. */
unsigned procfs_parse_mapping(char *at, struct process_event *ret);
void maps_listing_deinit(struct maps_listing *listing);

/* Returns how many bytes could be read. */
size_t procfs_read_memory(uint32_t id, struct proc_addr from, void *to, size_t size);

bool procfs_is_running(uint32_t tid); /* False once it has begun to exit. */
/* NULL if the process has ended. */
struct cgroup *procfs_read_cgroup(uint32_t pid);
struct ancestors procfs_read_ancestors(uint32_t pid);

void procfs_add_children(uint32_t pid, struct pid_list *list); /* Of all its threads. */
bool procfs_read_name(uint32_t tid, char name[TASK_NAME_SIZE]);
