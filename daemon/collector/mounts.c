#include "collector/mounts.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/file.h"

#define RETRY (25 * MILLISECOND)
#define TIMER_EVENT 0 /* No mount has this id. */

struct mounts *mounts_create(void)
{
	struct mounts *mounts = NEW(struct mounts);

	mounts->permanent[0] = mount_at("/");
	mounts->permanent[1] = mount_at("/proc/1/root");
	mounts->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	mounts->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	epoll_ctl(mounts->epoll_fd, EPOLL_CTL_ADD, mounts->timer_fd,
	          &(struct epoll_event){EPOLLIN, {.u64 = TIMER_EVENT}});
	return mounts;
}

int mounts_fd(const struct mounts *mounts)
{
	return mounts->epoll_fd;
}

struct held_mount *mounts_find(const struct mounts *mounts, uint64_t id)
{
	struct held_mount *mount;

	HASH_FIND(hh, mounts->by_id, &id, sizeof(id), mount);
	return mount;
}

void mounts_set_timer(const struct mounts *mounts)
{
	int64_t retry = monotonic_now() + RETRY;
	int64_t next = 0;

	for (const struct held_mount *mount = mounts->by_id; mount; mount = mount->hh.next) {
		int64_t due = mount->drained_until ? retry : mount->check_at;
		if (due && !mount->is_busy && (!next || due < next))
			next = due;
	}
	timerfd_settime(mounts->timer_fd, TFD_TIMER_ABSTIME,
	                &(struct itimerspec){.it_value = timespec_of(next)}, NULL);
}

void mounts_hold(struct mounts *mounts, uint64_t id, const struct lineage *lineage)
{
	if (!id || id == mounts->permanent[0] || id == mounts->permanent[1])
		return;
	struct held_mount *mount = mounts_find(mounts, id);
	if (!mount) {
		mount = NEW(struct held_mount);
		*mount = (struct held_mount){id, .pidfd = -1,
		                             .check_at = monotonic_now() + MOUNT_GRACE};
		HASH_ADD(hh, mounts->by_id, id, sizeof(id), mount);
		mounts_set_timer(mounts);
	}
	if (lineage)
		mount->opened_for = *lineage;
}

void mounts_hold_roots(struct mounts *mounts, struct roots *roots)
{
	struct root_user users[MAX_ROOTS];

	for (size_t i = roots_list(roots, users); i-- > 0;)
		mounts_hold(mounts, users[i].mount, NULL);
}

void mounts_lose_user(struct held_mount *mount, int64_t check_at)
{
	if (mount->pidfd >= 0)
		close(take_fd(&mount->pidfd));
	mount->check_at = check_at;
}

void mounts_notice(struct mounts *mounts, int64_t drained_until)
{
	struct epoll_event events[64];
	struct held_mount *mount;

	for (int i = epoll_wait(mounts->epoll_fd, events, ARRAY_LENGTH(events), 0); i-- > 0;)
		if ((mount = mounts_find(mounts, events[i].data.u64)))
			mounts_lose_user(mount, drained_until + MOUNT_GRACE);
	for (mount = mounts->by_id; mount; mount = mount->hh.next)
		if (mount->check_at && mount->check_at <= drained_until && !mount->drained_until)
			mount->drained_until = drained_until;
	mounts_set_timer(mounts);
}
