#pragma once

#include <stddef.h>

/*
 * The lowest limit on memory among a process's cgroup and its ancestors, or SIZE_MAX. `membership`
 * is the text of /proc/PID/cgroup, and `mounts` the folder where the hierarchies are mounted.
 */
size_t cgroup_memory_limit(const char *membership, const char *mounts);
