#include "collector/pool.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <utlist.h>

#include "base/error.h"
#include "base/memory.h"

#define USUAL_THREADS 3
#define MAX_THREADS 1024
#define LONGEST_BLOCK (2 * SECOND)
#define LONGEST_TASK (10 * SECOND)
/* A job that has lasted this long holds its thread up. */
#define LONG_JOB (25 * MILLISECOND)
/* Each may take a table's worth of memory, unlike a thread that is blocked. */
#define MOST_COMPUTING 6
/* After this much CPU time a job no longer gets the collector's high priority. */
#define COSTLY_JOB (500 * MILLISECOND)

struct pool_thread {
	struct pool *pool;
	pid_t tid; /* 0 until it runs. */
	clockid_t clock;
	int64_t job_began; /* 0 while it waits for work. */
	int64_t first_cpu_time, last_cpu_time; /* As the watch has seen them in this job, or 0. */
	int64_t ran_at; /* When the watch last saw that time grow. */
	bool is_demoted;
	struct pool_thread *prev, *next;
};

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t wake;
	void (*pass)(void *context);
	void *context;
	struct pool_thread *threads;
	size_t thread_count, waiting;
	struct pool_task *tasks;
	uint64_t work_added, work_done;
	int timer_fd;
	bool is_watching;
};

static _Thread_local struct pool_thread *self;

struct pool *pool_create(void (*pass)(void *context), void *context)
{
	struct pool *pool = NEW(struct pool);

	*pool = (struct pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, pass, context};
	pool->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	return pool;
}

/* The timer runs only while a thread works, so that short jobs wake nobody else. */
static void set_timer(struct pool *pool)
{
	bool is_needed = pool->work_done != pool->work_added;
	int64_t now = monotonic_now();
	const struct pool_thread *thread;
	const struct pool_task *task;

	DL_FOREACH(pool->threads, thread)
		is_needed |= thread->job_began && now - thread->job_began < LONGEST_BLOCK;
	DL_FOREACH(pool->tasks, task)
		is_needed |= !task->is_overdue;
	if (is_needed == pool->is_watching)
		return;
	struct timespec period = {0, is_needed ? LONG_JOB : 0};
	timerfd_settime(pool->timer_fd, 0, &(struct itimerspec){period, period}, NULL);
	pool->is_watching = is_needed;
}

bool pool_begin_job(struct pool *pool)
{
	self->job_began = monotonic_now();
	self->first_cpu_time = self->last_cpu_time = 0;
	if (!pool->is_watching)
		set_timer(pool);
	return !self->is_demoted;
}

static void work_until_done(struct pool *pool)
{
	uint64_t added;

	do {
		added = pool->work_added;
		pool_begin_job(pool);
		pool->pass(pool->context);
	} while (pool->work_added != added && !self->is_demoted);
	if (self->is_demoted)
		pool->work_added++;
	else
		pool->work_done = added;
	self->job_began = 0;
	set_timer(pool);
}

static void *run_thread(void *context)
{
	struct pool *pool = (self = context)->pool;

	pthread_mutex_lock(&pool->lock);
	self->tid = gettid();
	pthread_getcpuclockid(pthread_self(), &self->clock);
	/* A priority cannot be raised again, so a demoted thread ends. */
	for (work_until_done(pool); !self->is_demoted && pool->waiting < USUAL_THREADS;
	     work_until_done(pool)) {
		pool->waiting++;
		pthread_cond_wait(&pool->wake, &pool->lock);
		pool->waiting--;
	}
	DL_DELETE(pool->threads, self);
	pool->thread_count--;
	free(self);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static int add_threads(struct pool *pool, size_t count)
{
	for (; count > 0 && pool->thread_count < MAX_THREADS; count--) {
		AUTO_FREE struct pool_thread *thread = NEW(struct pool_thread);
		pthread_t handle;

		thread->pool = pool;
		TRY(-pthread_create(&handle, NULL, run_thread, thread));
		pthread_detach(handle);
		struct pool_thread *added = TAKE(thread);
		DL_APPEND(pool->threads, added);
		pool->thread_count++;
	}
	return 0;
}

int pool_start(struct pool *pool)
{
	return add_threads(pool, USUAL_THREADS);
}

void pool_add_work(struct pool *pool)
{
	pool->work_added++;
}

void pool_lock(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
}

void pool_unlock(struct pool *pool)
{
	pthread_mutex_unlock(&pool->lock);
}

void pool_run_unlocked(struct pool *pool, void (*run)(void *job), void *job)
{
	pool_unlock(pool);
	run(job);
	pool_lock(pool);
}

void pool_poll(struct pool *pool, bool should_wake, struct pollfd *watched, size_t count,
               int timeout)
{
	if (should_wake && pool->waiting == 0) {
		pool->work_added++;
		set_timer(pool);
	}
	pthread_mutex_unlock(&pool->lock);
	/* Woken any sooner, a thread would only go back to sleep on the lock. */
	if (should_wake)
		pthread_cond_signal(&pool->wake);
	poll(watched, count, timeout);
	pool_lock(pool);
}

int pool_fd(const struct pool *pool)
{
	return pool->timer_fd;
}

/* For a thread that is held up. */
static bool is_computing(struct pool_thread *thread)
{
	struct timespec time;

	clock_gettime(thread->clock, &time);
	int64_t before = thread->last_cpu_time;
	thread->last_cpu_time = timespec_nanoseconds(time);
	if (!before)
		thread->first_cpu_time = thread->last_cpu_time;
	if (!thread->is_demoted && thread->last_cpu_time - thread->first_cpu_time > COSTLY_JOB) {
		setpriority(PRIO_PROCESS, thread->tid, 0);
		thread->is_demoted = true;
	}
	if (thread->last_cpu_time != before)
		thread->ran_at = monotonic_now();
	return thread->last_cpu_time != before;
}

/* On a slow or crowded host a sound task can take seconds, but it keeps running. */
static bool is_overdue(const struct pool_task *task, int64_t now)
{
	return now - MAX(task->began, task->thread->ran_at) >= LONGEST_BLOCK ||
	       now - task->began >= LONGEST_TASK;
}

void pool_watch(struct pool *pool)
{
	int64_t now = monotonic_now();
	size_t available = 0, computing = 0, newly_blocked = 0;
	struct pool_thread *thread;
	struct pool_task *task;
	uint64_t expirations;

	if (read(pool->timer_fd, &expirations, sizeof(expirations)) < 0)
		return;
	DL_FOREACH(pool->tasks, task) {
		if (!task->is_overdue && is_overdue(task, now)) {
			task->is_overdue = true;
			task->on_overdue(task);
			pool->work_added++;
		}
	}
	DL_FOREACH(pool->threads, thread) {
		if (!thread->tid || (thread->job_began && now - thread->job_began < LONG_JOB))
			available++;
		else if (thread->job_began && is_computing(thread))
			computing++;
		else if (thread->job_began && now - thread->job_began < LONGEST_BLOCK)
			newly_blocked++;
	}
	if (pool->work_done != pool->work_added && available == 0) {
		/* Stalled files come in numbers, so the threads double. */
		if (pool->waiting)
			pthread_cond_broadcast(&pool->wake);
		else if (computing < MOST_COMPUTING)
			add_threads(pool, MAX(newly_blocked, 1));
	}
	set_timer(pool);
}

void pool_enter(struct pool *pool, struct pool_task *task)
{
	task->began = monotonic_now();
	task->thread = self;
	DL_APPEND(pool->tasks, task);
	if (!pool->is_watching)
		set_timer(pool);
}

void pool_leave(struct pool *pool, struct pool_task *task)
{
	DL_DELETE(pool->tasks, task);
}

struct pool_task *pool_tasks(const struct pool *pool)
{
	return pool->tasks;
}
