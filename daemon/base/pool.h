/*
 * A pool of threads for work that may block, and the one lock on their shared state. Work is either
 * a single job, or a pass over the owner's queue. A thread that is held up in a pass is replaced,
 * so that stalled files, however many, do not stop the other work. Callers hold the lock, unless a
 * function says otherwise.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/*
 * `pass` works through the owner's whole queue, and uses pool_run_unlocked for whatever can block.
 * It is NULL in a pool for single jobs only, which needs no pool_start.
 */
struct pool *pool_create(void (*pass)(void *context), void *context);
/* Takes the lock, which the caller then keeps except while it is in pool_poll. */
int pool_start(struct pool *pool);

/* Runs a job at once, without the lock or a deadline, on a thread of its own. */
int pool_submit(struct pool *pool, void (*run)(void *job), void *job);
/*
 * For a pool without passes, and without the lock. Waits for all threads to end; false if the
 * monotonic `deadline` comes first.
 */
bool pool_wait(struct pool *pool, int64_t deadline);

/* Requests another pass. If no thread is in a pass now, it begins when one is next woken. */
void pool_add_work(struct pool *pool);

/* For a thread that does not have the lock. */
void pool_run_locked(struct pool *pool, void (*run)(void *job), void *job);
/* Waits as poll does, without the lock. With `should_wake`, a pass begins meanwhile. */
void pool_poll(struct pool *pool, bool should_wake, struct pollfd *watched, size_t count,
               int timeout);
/* `job` holds all the inputs and results: `run` must not reach anything that the lock guards. */
void pool_run_unlocked(struct pool *pool, void (*run)(void *job), void *job);

/* The thread that started the pool calls pool_watch whenever this is readable. */
int pool_fd(const struct pool *pool);
void pool_watch(struct pool *pool);

/* A pass calls this before each job. If false, it must leave the rest to another thread. */
bool pool_begin_job(struct pool *pool);

/* One blocking step of a job. */
struct pool_task {
	void (*on_overdue)(struct pool_task *task); /* Called while the task still runs. */
	const struct pool_thread *thread;
	int64_t began;
	bool is_overdue;
	struct pool_task *prev, *next;
};

void pool_enter(struct pool *pool, struct pool_task *task);
void pool_leave(struct pool *pool, struct pool_task *task);
struct pool_task *pool_tasks(const struct pool *pool); /* Those under way, oldest first. */
