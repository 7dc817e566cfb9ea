/* The search of a process's files for a uprobe or USDT --event, and the probe sites found. */
#pragma once

#include "base/intern.h"
#include "base/memory.h"
#include "model/event_spec.h"
#include "model/pid_list.h"
#include "model/probe_action.h"

enum event_weight {
	BY_COUNT,
	BY_LATENCY,
	BY_RESULT,
	BY_ARGUMENT,
	BY_LAST_ARGUMENT = BY_ARGUMENT + 5,
	BY_FIELD,
};

struct probe_site {
	uint64_t offset;
	uint32_t semaphore; /* The USDT semaphore's offset in the file, or 0. */
	union probe_action action;
};

struct probe_file {
	uint64_t device, inode;
	int fd; /* -1 while it has no sites. */
	VECTOR(struct probe_site) sites;
	uint32_t imports_seen;
	bool is_in_use; /* The process that was searched last uses this file. */
};

/* Starts zeroed but for the first three fields. Processes share what was found in a file. */
struct probe_search {
	const struct event_spec *spec;
	enum event_weight weight;
	struct intern *listing; /* If not NULL, it gets the matches' specs, and no site is kept. */
	VECTOR(struct probe_file) files;
	struct intern imports; /* Tail-called functions in other files, where a call can return. */
};

static inline void probe_search_deinit(struct probe_search *search)
{
	for (size_t i = 0; i < search->files.count; i++) {
		close_scoped(&search->files.items[i].fd);
		free(search->files.items[i].sites.items);
	}
	free(search->files.items);
	intern_deinit(&search->imports);
}

/* Callbacks into process/probe_sites.h, which the triggers may not include. They block. */
struct probe_finder {
	/*
	 * `is_command`: the process has yet to exec, and has mapped each of the command's files
	 * whole.
	 */
	int (*find)(uint32_t tid, bool is_command, struct probe_search *search,
	            struct error *error);
	void (*add_children)(uint32_t pid, struct pid_list *list);
	bool (*is_running)(uint32_t tid);
};
