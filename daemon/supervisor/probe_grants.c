#include "supervisor/probe_grants.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "model/uprobe.h"

/* A grant expires even if it is never withdrawn. This margin covers the capture's start-up. */
#define SLACK (5 * MINUTE)
#define MAX_GENERATIONS 256
#define MAX_REMEMBERED 4096

struct process_facts {
	struct granted_process id;
	uint32_t parent;
};

/* Reads /proc for the thread's process. Skips comm, the only text that a process controls. */
static bool read_process(uint32_t tid, struct process_facts *ret)
{
	static const char field[] = "\nTgid:";
	AUTO_BUFFER struct buffer text = {0};
	const char *status = read_text_file(&text, "/proc/%u/status", tid);
	const char *pid = status ? strstr(status, field) : NULL;

	if (!pid)
		return false;
	ret->id.pid = strtoul(pid + strlen(field), NULL, 10);
	const char *stat = read_text_file(&text, "/proc/%u/stat", ret->id.pid);
	const char *after_name = stat ? strrchr(stat, ')') : NULL;
	/* NOLINTNEXTLINE(cert-err34-c) */
	return after_name && sscanf(after_name,
	                            ") %*s %" SCNu32 " %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s "
	                            "%*s %*s %*s %*s %*s %*s %" SCNu64,
	                            &ret->parent, &ret->id.start_time) == 2;
}

static char *read_cgroups(uint32_t pid)
{
	AUTO_BUFFER struct buffer text = {0};

	return format_text("%s", read_text_file(&text, "/proc/%u/cgroup", pid) ?: "");
}

static void clear(struct probe_grant *grant)
{
	free(grant->processes.items);
	free(grant->command_cgroups);
	*grant = (struct probe_grant){0};
}

void probe_grants_deinit(struct probe_grants *grants)
{
	for (size_t i = 0; i < ARRAY_LENGTH(grants->by_stream); i++)
		clear(&grants->by_stream[i]);
}

void probe_grants_set(struct probe_grants *grants, const struct control_message *message)
{
	const struct control_probes *probes = &message->probes;
	struct process_facts process;

	if (message->number >= ARRAY_LENGTH(grants->by_stream))
		return;
	struct probe_grant *grant = &grants->by_stream[message->number];
	clear(grant);
	if (probes->duration <= 0 || probes->count > ARRAY_LENGTH(probes->ids))
		return;
	grant->until = monotonic_now() + MIN(probes->duration, DAY) + SLACK;
	for (size_t i = 0; i < probes->count; i++)
		if (read_process(probes->ids[i], &process))
			VECTOR_PUSH(grant->processes, process.id);
	if (message->pid && read_process(message->pid, &process)) {
		VECTOR_PUSH(grant->processes, process.id);
		grant->command_start_time = process.id.start_time;
		grant->command_cgroups = read_cgroups(process.id.pid);
	}
}

static bool names(const struct probe_grant *grant, struct granted_process process)
{
	for (size_t i = 0; i < grant->processes.count; i++)
		if (grant->processes.items[i].pid == process.pid &&
		    grant->processes.items[i].start_time == process.start_time)
			return true;
	return false;
}

static bool shares_cgroups(const struct probe_grant *grant, uint32_t pid)
{
	AUTO_FREE char *cgroups = read_cgroups(pid);

	return text_equal(cgroups, grant->command_cgroups);
}

/*
 * The kernel does not record an orphan's first parent, and a daemon is orphaned within a
 * millisecond. So accept a process that is in the command's cgroups if its new parent is init or is
 * outside them.
 */
static bool is_orphan(const struct probe_grant *grant, const struct process_facts *process)
{
	return shares_cgroups(grant, process->id.pid) &&
	       (process->parent == 1 || !shares_cgroups(grant, process->parent));
}

static bool descends(const struct probe_grant *grant, struct process_facts process)
{
	for (int i = 0; i < MAX_GENERATIONS; i++) {
		if (names(grant, process.id))
			return true;
		if (process.id.start_time < grant->command_start_time)
			return false;
		if (is_orphan(grant, &process))
			return true;
		/* If the parent has just exited, read the child again to get its new parent. */
		struct process_facts child = process;
		if (!read_process(child.parent, &process) && !read_process(child.id.pid, &process))
			return false;
	}
	return false;
}

static bool covers(struct probe_grant *grant, const struct process_facts *process)
{
	if (names(grant, process->id))
		return true;
	if (!grant->command_cgroups || !descends(grant, *process))
		return false;
	/* Remember the process: its ancestors may be gone when it execs and is checked again. */
	if (grant->processes.count < MAX_REMEMBERED)
		VECTOR_PUSH(grant->processes, process->id);
	return true;
}

int probe_grants_check(struct probe_grants *grants, uint32_t streams, uint32_t tid)
{
	struct process_facts process;
	int refusal = -UPROBE_CAPTURE_ENDED;

	if (!read_process(tid, &process))
		return -ESRCH;
	for (size_t stream = 0; stream < ARRAY_LENGTH(grants->by_stream); stream++) {
		struct probe_grant *grant = &grants->by_stream[stream];
		if (!(streams >> stream & 1) || grant->until < monotonic_now())
			continue;
		if (covers(grant, &process))
			return 0;
		refusal = -UPROBE_NOT_SELECTED;
	}
	/* The thread and its ancestors may have exited during the check: report that instead. */
	return read_process(tid, &process) ? refusal : -ESRCH;
}
