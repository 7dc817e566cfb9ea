/* Finds a live user for each mount, or else closes its files. */
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "collector/generated.h"
#include "collector/mounts.h"

/* How long the last samples of the last user may take to get their names. */
#define LONGEST_WAIT (300 * MILLISECOND)
#define MAX_CANDIDATES 48

struct candidates {
	struct mount_user items[MAX_CANDIDATES];
	size_t count;
};

static char *add_candidate(struct candidates *candidates, uint32_t pid)
{
	struct mount_user *user = &candidates->items[MIN(candidates->count, MAX_CANDIDATES - 1)];

	candidates->count = MIN(candidates->count + 1, MAX_CANDIDATES);
	*user = (struct mount_user){pid};
	return user->link;
}

#define LINK_SIZE sizeof((struct mount_user){0}.link)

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

/* Ancestors first, since they are likely to live longest. */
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

static bool is_using(const struct mount_user *user, uint64_t id)
{
	AUTO_FREE char *root = format_text("/proc/%u/root", user->pid);

	return user->link[0] ? mount_at(user->link) == id : mount_at(root) != 0;
}

struct user_job {
	uint64_t mount;
	struct candidates candidates;
	struct mount_user user;
	int pidfd; /* -1 if none of them uses it. */
	bool is_confirmed;
};

static void run_find_user(void *context)
{
	struct user_job *job = context;

	job->pidfd = -1;
	for (size_t i = 0; i < job->candidates.count && job->pidfd < 0; i++) {
		job->user = job->candidates.items[i];
		if (is_using(&job->user, job->mount))
			job->pidfd = (int)syscall(SYS_pidfd_open, job->user.pid, 0);
	}
}

static void run_confirm_user(void *context)
{
	struct user_job *job = context;

	job->is_confirmed = is_using(&job->user, job->mount);
}

struct roots_job {
	struct roots *roots;
	uint64_t mount;
};

static void run_close_roots(void *context)
{
	struct roots_job *job = context;

	roots_let_go_of_mount(job->roots, job->mount);
}

/* False while a worker has one of its files. */
static bool let_go(struct collector *collector, uint64_t id)
{
	bool is_done = generated_let_go_of_mount(collector, id);

	is_done &= images_let_go_of_mount(&collector->processes.images, id);
	sampler_forget_programs(collector->sampler);
	pool_run_unlocked(collector->pool, run_close_roots,
	                  &(struct roots_job){collector->roots, id});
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
	mounts_lose_user(mount, 0);
	HASH_DEL(mounts->by_id, mount);
	free(mount);
}

static void check(struct collector *collector, struct held_mount *mount)
{
	struct mounts *mounts = collector->mounts;
	struct user_job job = {mount->id};

	list_candidates(collector, mount, &job.candidates);
	mount->is_busy = true;
	pool_run_unlocked(collector->pool, run_find_user, &job);
	bool is_done = job.pidfd >= 0 || let_go(collector, mount->id);
	mount->is_busy = false;
	if (is_done)
		mount->check_at = mount->drained_until = 0;
	if (job.pidfd >= 0) {
		mount->user = job.user;
		mount->pidfd = job.pidfd;
		epoll_ctl(mounts->epoll_fd, EPOLL_CTL_ADD, job.pidfd,
		          &(struct epoll_event){EPOLLIN, {.u64 = mount->id}});
	} else if (is_done && is_held(collector, mount->id)) {
		/* It was opened again meanwhile. */
		mount->check_at = monotonic_now() + MOUNT_GRACE;
	} else if (is_done) {
		forget(mounts, mount);
	}
}

void mounts_let_go_of_unused(struct collector *collector, int64_t resolved_until)
{
	int64_t until = MAX(resolved_until, monotonic_now() - LONGEST_WAIT);
	VECTOR(uint64_t) due = {0};
	struct held_mount *mount;

	for (mount = collector->mounts->by_id; mount; mount = mount->hh.next)
		if (mount->drained_until && mount->drained_until < until)
			VECTOR_PUSH(due, mount->id);
	for (size_t i = 0; i < due.count; i++)
		if ((mount = mounts_find(collector->mounts, due.items[i])) &&
		    mount->drained_until && !mount->is_busy)
			check(collector, mount);
	if (due.count)
		mounts_set_timer(collector->mounts);
	free(due.items);
}

/* A busy mount is never forgotten, so the loop can go on from it after the lock is retaken. */
void mounts_confirm_users(struct collector *collector)
{
	struct mounts *mounts = collector->mounts;

	for (struct held_mount *mount = mounts->by_id, *next; mount; mount = next) {
		if (mount->pidfd >= 0 && !mount->is_busy) {
			struct user_job job = {mount->id, .user = mount->user};
			mount->is_busy = true;
			pool_run_unlocked(collector->pool, run_confirm_user, &job);
			mount->is_busy = false;
			if (!job.is_confirmed)
				mounts_lose_user(mount, monotonic_now());
		}
		next = mount->hh.next;
		if (!mount->is_busy && !is_held(collector, mount->id))
			forget(mounts, mount);
	}
	mounts_set_timer(mounts);
}
