/*
 * An open file keeps its mount busy. So the collector holds files on a mount only while some live
 * process is seen to use that mount too, and lets go of them just after the last one has exited.
 * Every call is made with the collector's lock.
 */
#pragma once

#include "collector/state.h"

/* Files stay open this long without a user, so a build's programs are not read for each run. */
#define MOUNT_GRACE (250 * MILLISECOND)

/* A process that may be using a mount, and the link in /proc that would show it. */
struct mount_user {
	uint32_t pid;
	char link[72]; /* Empty for one that uses it for as long as it lives. */
};

struct held_mount {
	uint64_t id;
	struct lineage opened_for;
	struct mount_user user;
	int pidfd; /* The user's, or -1 while none is known. */
	int64_t check_at; /* When to look for a user, or 0. */
	int64_t drained_until; /* The first drain after `check_at`; 0 until then. */
	bool is_busy;
	UT_hash_handle hh;
};

struct mounts {
	struct held_mount *by_id;
	/* The root mounts of the daemon and of init, which are not tracked. */
	uint64_t permanent[2];
	int epoll_fd, timer_fd;
};

struct mounts *mounts_create(void);
struct held_mount *mounts_find(const struct mounts *mounts, uint64_t id);
void mounts_lose_user(struct held_mount *mount, int64_t check_at);
void mounts_set_timer(const struct mounts *mounts);

/* Says that something was opened on a mount, for the first process of the lineage. */
void mounts_hold(struct mounts *mounts, uint64_t id, const struct lineage *lineage);
void mounts_hold_roots(struct mounts *mounts, struct roots *roots);

/* When this is readable, drain the rings, then call mounts_notice and wake the workers. */
int mounts_fd(const struct mounts *mounts);
void mounts_notice(struct mounts *mounts, int64_t drained_until);

/* For a worker. `resolved_until` is the time of the oldest sample that still waits. */
void mounts_let_go_of_unused(struct collector *collector, int64_t resolved_until);
/* For a worker, now and then: a process can leave a mount by exec or dlclose too. */
void mounts_confirm_users(struct collector *collector);
