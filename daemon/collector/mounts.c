#include "collector/mounts.h"

#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "collector/generated.h"

/* A build runs the same programs again and again, and need not have them read each time. */
#define GRACE (250 * MILLISECOND)
/* How long the last samples of the last user may take to get their names. */
#define LONGEST_WAIT (300 * MILLISECOND)
#define RETRY (25 * MILLISECOND)
#define MAX_CANDIDATES 48
#define TIMER_EVENT 0 /* No mount has this id. */

/* A process that may be using a mount, and the link in /proc that would show it. */
struct user {
	uint32_t pid;
	char link[72]; /* Empty for one that uses it for as long as it lives. */
};

struct held_mount {
	uint64_t id;
	struct lineage opened_for;
	struct user user;
	int pidfd; /* The user's, or -1 while none is known. */
	int64_t check_at; /* When to look for one, or 0. */
	int64_t drained_until; /* Not 0 once that time has come. */
	bool is_busy;
	UT_hash_handle hh;
};

struct mounts {
	struct held_mount *by_id;
	uint64_t permanent[2]; /* The roots of the daemon and of init. */
	int epoll_fd, timer_fd;
};

struct candidates {
	struct user items[MAX_CANDIDATES];
	size_t count;
};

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

static struct held_mount *find(const struct mounts *mounts, uint64_t id)
{
	struct held_mount *mount;

	HASH_FIND(hh, mounts->by_id, &id, sizeof(id), mount);
	return mount;
}

static void set_timer(const struct mounts *mounts)
{
	int64_t retry = monotonic_now() + RETRY;
	int64_t next = 0;

	for (const struct held_mount *mount = mounts->by_id; mount; mount = mount->hh.next) {
		int64_t due = mount->drained_until ? retry : mount->check_at;
		if (due && !mount->is_busy && (!next || due < next))
			next = due;
	}
	timerfd_settime(mounts->timer_fd, TFD_TIMER_ABSTIME,
	                &(struct itimerspec){.it_value = {next / SECOND, next % SECOND}}, NULL);
}

void mounts_hold(struct mounts *mounts, uint64_t id, const struct lineage *lineage)
{
	if (!id || id == mounts->permanent[0] || id == mounts->permanent[1])
		return;
	struct held_mount *mount = find(mounts, id);
	if (!mount) {
		mount = NEW(struct held_mount);
		*mount = (struct held_mount){id, .pidfd = -1, .check_at = monotonic_now() + GRACE};
		HASH_ADD(hh, mounts->by_id, id, sizeof(id), mount);
		set_timer(mounts);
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

static void lose_user(struct held_mount *mount, int64_t check_at)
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
		if ((mount = find(mounts, events[i].data.u64)))
			lose_user(mount, drained_until + GRACE);
	for (mount = mounts->by_id; mount; mount = mount->hh.next)
		if (mount->check_at && mount->check_at <= drained_until && !mount->drained_until)
			mount->drained_until = drained_until;
	set_timer(mounts);
}

static char *add_candidate(struct candidates *candidates, uint32_t pid)
{
	struct user *user = &candidates->items[MIN(candidates->count, MAX_CANDIDATES - 1)];

	candidates->count = MIN(candidates->count + 1, MAX_CANDIDATES);
	*user = (struct user){pid};
	return user->link;
}

#define LINK_SIZE sizeof((struct user){0}.link)

/* `tid` is a thread that still runs, which the main one may not. */
static void add_if_mapping(struct candidates *candidates, const struct process *process,
                           uint32_t tid, uint64_t id)
{
	if (!process || (process->leader_exited && !process->has_threads))
		return;
	for (size_t i = process->space->mappings.count; i-- > 0;) {
		const struct mapping *mapping = &process->space->mappings.items[i];
		const struct image *image = mapping->file ? file_image(mapping->file) : NULL;
		if (image && image->source.mount == id) {
			snprintf(add_candidate(candidates, process->pid), LINK_SIZE,
			         "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start.v,
			         mapping->end.v);
			return;
		}
	}
}

/* Elders first, since they are likely to stay. */
static void list_candidates(struct collector *collector, const struct held_mount *mount,
                            struct candidates *ret)
{
	const struct lineage *lineage = &mount->opened_for;
	struct root_user roots[MAX_ROOTS];

	ret->count = 0;
	for (size_t i = lineage->count; i-- > 0;) {
		uint32_t id = lineage->ids[i];
		uint32_t pid = lineage->ids[MAX(i, lineage->own - 1)];
		snprintf(add_candidate(ret, pid), LINK_SIZE, "/proc/%u/root", id);
		snprintf(add_candidate(ret, pid), LINK_SIZE, "/proc/%u/exe", id);
		add_if_mapping(ret, processes_find(&collector->processes, pid), id, mount->id);
	}
	for (size_t i = roots_list(collector->roots, roots); i-- > 0;)
		if (roots[i].mount == mount->id)
			snprintf(add_candidate(ret, roots[i].pid), LINK_SIZE, "/proc/%u/root",
			         roots[i].pid);
	for (const struct process *process = collector->processes.by_pid;
	     process && ret->count < MAX_CANDIDATES; process = process->hh.next) {
		if (generated_uses_mount(collector, process, mount->id))
			add_candidate(ret, process->pid);
		else
			add_if_mapping(ret, process, process->pid, mount->id);
	}
}

static bool is_using(const struct user *user, uint64_t id)
{
	char root[32];

	snprintf(root, sizeof(root), "/proc/%u/root", user->pid);
	return user->link[0] ? mount_at(user->link) == id : mount_at(root) != 0;
}

/* Blocks. Gives a pidfd, or -1. */
static int find_user(const struct candidates *candidates, uint64_t id, struct user *ret)
{
	for (size_t i = 0; i < candidates->count; i++) {
		*ret = candidates->items[i];
		int pidfd = is_using(ret, id) ? (int)syscall(SYS_pidfd_open, ret->pid, 0) : -1;
		if (pidfd >= 0)
			return pidfd;
	}
	return -1;
}

/* False while a worker has one of its files. */
static bool let_go(struct collector *collector, uint64_t id)
{
	bool is_done = generated_let_go_of_mount(collector, id);

	is_done &= images_let_go_of_mount(&collector->processes.images, id);
	sampler_forget_programs(collector->sampler);
	pthread_mutex_unlock(&collector->lock);
	roots_let_go_of_mount(collector->roots, id);
	pthread_mutex_lock(&collector->lock);
	return is_done;
}

static bool is_held(struct collector *collector, uint64_t id)
{
	struct root_user roots[MAX_ROOTS];

	for (size_t i = roots_list(collector->roots, roots); i-- > 0;)
		if (roots[i].mount == id)
			return true;
	return images_hold_mount(&collector->processes.images, id) ||
	       generated_uses_mount(collector, NULL, id);
}

static void forget(struct mounts *mounts, struct held_mount *mount)
{
	lose_user(mount, 0);
	HASH_DEL(mounts->by_id, mount);
	free(mount);
}

static void check(struct collector *collector, struct held_mount *mount)
{
	struct mounts *mounts = collector->mounts;
	struct candidates candidates;
	struct user user;

	list_candidates(collector, mount, &candidates);
	mount->is_busy = true;
	pthread_mutex_unlock(&collector->lock);
	int pidfd = find_user(&candidates, mount->id, &user);
	pthread_mutex_lock(&collector->lock);
	bool is_done = pidfd >= 0 || let_go(collector, mount->id);
	mount->is_busy = false;
	if (is_done)
		mount->check_at = mount->drained_until = 0;
	if (pidfd >= 0) {
		mount->user = user;
		mount->pidfd = pidfd;
		epoll_ctl(mounts->epoll_fd, EPOLL_CTL_ADD, pidfd,
		          &(struct epoll_event){EPOLLIN, {.u64 = mount->id}});
	} else if (is_done && is_held(collector, mount->id)) {
		mount->check_at = monotonic_now() + GRACE; /* It was opened again meanwhile. */
	} else if (is_done) {
		forget(mounts, mount);
	}
}

void mounts_let_go_of_unused(struct collector *collector, int64_t tallied_until)
{
	int64_t until = MAX(tallied_until, monotonic_now() - LONGEST_WAIT);
	VECTOR(uint64_t) due = {0};
	struct held_mount *mount;

	for (mount = collector->mounts->by_id; mount; mount = mount->hh.next)
		if (mount->drained_until && mount->drained_until < until)
			VECTOR_PUSH(due, mount->id);
	for (size_t i = 0; i < due.count; i++)
		if ((mount = find(collector->mounts, due.items[i])) && mount->drained_until &&
		    !mount->is_busy)
			check(collector, mount);
	if (due.count)
		set_timer(collector->mounts);
	free(due.items);
}

/* A busy mount is never forgotten, so the walk can go on from it after the lock is back. */
void mounts_confirm_users(struct collector *collector)
{
	struct mounts *mounts = collector->mounts;

	for (struct held_mount *mount = mounts->by_id, *next; mount; mount = next) {
		if (mount->pidfd >= 0 && !mount->is_busy) {
			struct user user = mount->user;
			mount->is_busy = true;
			pthread_mutex_unlock(&collector->lock);
			bool is_confirmed = is_using(&user, mount->id);
			pthread_mutex_lock(&collector->lock);
			mount->is_busy = false;
			if (!is_confirmed)
				lose_user(mount, monotonic_now());
		}
		next = mount->hh.next;
		if (!mount->is_busy && !is_held(collector, mount->id))
			forget(mounts, mount);
	}
	set_timer(mounts);
}
