/*
 * An open file keeps its mount busy. So the collector holds files on a mount only while some live
 * process is seen to use that mount too, and lets go of them just after the last one has exited.
 * Every call is made with the collector's lock.
 */
#pragma once

#include "collector/state.h"

struct mounts *mounts_create(void);

/* Says that something was opened on a mount, for the first process of the lineage. */
void mounts_hold(struct mounts *mounts, uint64_t id, const struct lineage *lineage);
void mounts_hold_roots(struct mounts *mounts, struct roots *roots);

/* When this is readable, drain the rings, then call mounts_notice and wake the workers. */
int mounts_fd(const struct mounts *mounts);
void mounts_notice(struct mounts *mounts, int64_t drained_until);

/* For a worker. `tallied_until` is the time of the oldest sample that still waits. */
void mounts_let_go_of_unused(struct collector *collector, int64_t tallied_until);
/* For a worker, now and then: a process can leave a mount by exec or dlclose too. */
void mounts_confirm_users(struct collector *collector);
