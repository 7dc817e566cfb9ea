/* What a process's cgroup says about it: its systemd unit, container and pod. */
#pragma once

#include "base/cursor.h"

struct cgroup {
	uint32_t references;
	char unit[256];
	char container[65];
	char pod[37];
	char path[];
};

/* From the text of /proc/PID/cgroup, on a v1, v2 or hybrid host. */
struct cgroup *cgroup_parse(const char *text);
/* From the names of a v2 cgroup and of those above it, innermost first, each with its NUL. */
struct cgroup *cgroup_from_names(struct cursor names);
struct cgroup *cgroup_share(struct cgroup *cgroup); /* NULL is fine, in both. */
void cgroup_release(struct cgroup *cgroup);
