#include "base/pool.h"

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
/* A thread whose job has lasted this long counts as held up, and may be replaced. */
#define LONG_JOB (25 * MILLISECOND)
/*
 * No threads are added once this many are held up computing: unlike a blocked thread, each may use
 * a whole table's worth of memory.
 */
#define MOST_COMPUTING 6
/* After this much CPU time a job no longer gets the process's high priority. */
#define COSTLY_JOB (500 * MILLISECOND)

struct pool_thread {
	struct pool *pool;
	void (*run)(void *job); /* NULL for a thread that makes passes. */
	void *job;
	pid_t tid; /* 0 until it runs. */
	clockid_t clock;
	int64_t job_began; /* 0 while it waits for work. */
	int64_t first_cpu_time, last_cpu_time; /* As pool_watch saw them in this job, or 0. */
	int64_t ran_at; /* When pool_watch last saw its CPU time grow. */
	bool is_demoted;
	struct pool_thread *prev, *next;
};

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t wake, idle, has_job;
	void (*pass)(void *context);
	void *context;
	struct pool_thread *threads;
	struct pool_thread *spare; /* An idle thread that is kept for the next single job. */
	size_t thread_count, waiting;
	pthread_t last_ended; /* Not joined yet; 0 if there is none. */
	struct pool_task *tasks;
	uint64_t work_added, work_done;
	int timer_fd;
	bool is_watching;
};

static _Thread_local struct pool_thread *self;

struct pool *pool_create(void (*pass)(void *context), void *context)
{
	struct pool *pool = NEW(struct pool);

	*pool = (struct pool){PTHREAD_MUTEX_INITIALIZER,
	                      PTHREAD_COND_INITIALIZER,
	                      PTHREAD_COND_INITIALIZER,
	                      PTHREAD_COND_INITIALIZER,
	                      pass,
	                      context};
	pool->timer_fd = pass ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK) : -1;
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

static void make_passes(struct pool *pool)
{
	self->tid = gettid();
	pthread_getcpuclockid(pthread_self(), &self->clock);
	/* A priority cannot be raised again, so a demoted thread ends. */
	for (work_until_done(pool); !self->is_demoted && pool->waiting < USUAL_THREADS;
	     work_until_done(pool)) {
		pool->waiting++;
		pthread_cond_wait(&pool->wake, &pool->lock);
		pool->waiting--;
	}
}

/* Starting a thread costs more than most jobs, so a long-lived pool keeps one spare thread. */
static bool await_job(struct pool *pool)
{
	if (!pool->pass || pool->spare)
		return false;
	pool->spare = self;
	while (pool->spare == self)
		pthread_cond_wait(&pool->has_job, &pool->lock);
	return true;
}

static void *run_thread(void *context)
{
	struct pool *pool = (self = context)->pool;

	if (self->run)
		self->run(self->job);
	pthread_mutex_lock(&pool->lock);
	if (!self->run)
		make_passes(pool);
	while (self->run && await_job(pool))
		pool_run_unlocked(pool, self->run, self->job);
	DL_DELETE(pool->threads, self);
	if (--pool->thread_count == 0)
		pthread_cond_signal(&pool->idle);
	/* Each thread joins the one that ended before it, so joining the last waits for all. */
	pthread_t previous = pool->last_ended;
	if (pool->pass) /* Such a pool lasts as long as the process, and nobody waits for it. */
		pthread_detach(pthread_self());
	else
		pool->last_ended = pthread_self();
	free(self);
	pthread_mutex_unlock(&pool->lock);
	if (previous)
		pthread_join(previous, NULL);
	return NULL;
}

int pool_submit(struct pool *pool, void (*run)(void *job), void *job)
{
	if (run && pool->spare) {
		pool->spare->run = run;
		TAKE(pool->spare)->job = job;
		return -pthread_cond_broadcast(&pool->has_job);
	}

	AUTO_FREE struct pool_thread *thread = NEW(struct pool_thread);
	*thread = (struct pool_thread){pool, run, job};
	TRY(-pthread_create(&(pthread_t){0}, NULL, run_thread, thread));
	struct pool_thread *added = TAKE(thread);
	DL_APPEND(pool->threads, added);
	pool->thread_count++;
	return 0;
}

static int add_threads(struct pool *pool, size_t count)
{
	for (; count > 0 && pool->thread_count < MAX_THREADS; count--)
		TRY(pool_submit(pool, NULL, NULL));
	return 0;
}

int pool_start(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	return add_threads(pool, USUAL_THREADS);
}

void pool_add_work(struct pool *pool)
{
	pool->work_added++;
}

bool pool_wait(struct pool *pool, int64_t deadline)
{
	struct timespec time = timespec_of(deadline);

	pthread_mutex_lock(&pool->lock);
	while (pool->thread_count &&
	       pthread_cond_clockwait(&pool->idle, &pool->lock, CLOCK_MONOTONIC, &time) == 0)
		continue;
	bool is_idle = pool->thread_count == 0;
	pthread_t last = pool->last_ended;
	pool->last_ended = 0;
	pthread_mutex_unlock(&pool->lock);
	if (last)
		pthread_join(last, NULL);
	return is_idle;
}

void pool_run_locked(struct pool *pool, void (*run)(void *job), void *job)
{
	pthread_mutex_lock(&pool->lock);
	run(job);
	pthread_mutex_unlock(&pool->lock);
}

void pool_run_unlocked(struct pool *pool, void (*run)(void *job), void *job)
{
	pthread_mutex_unlock(&pool->lock);
	run(job);
	pthread_mutex_lock(&pool->lock);
}

void pool_poll(struct pool *pool, bool should_wake, struct pollfd *watched, size_t count,
               int timeout)
{
	if (should_wake && pool->waiting == 0) {
		pool->work_added++;
		set_timer(pool);
	}
	pthread_mutex_unlock(&pool->lock);
	/* Signal after unlocking, or the woken thread would only block on the lock. */
	if (should_wake)
		pthread_cond_signal(&pool->wake);
	poll(watched, count, timeout);
	pthread_mutex_lock(&pool->lock);
}

int pool_fd(const struct pool *pool)
{
	return pool->timer_fd;
}

/* Whether a held-up thread has used CPU time since the last check. Demotes it after COSTLY_JOB. */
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

/* A healthy task can take seconds on a busy host, so one that still uses CPU time gets longer. */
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
		if (thread->run)
			continue;
		if (!thread->tid || (thread->job_began && now - thread->job_began < LONG_JOB))
			available++;
		else if (thread->job_began && is_computing(thread))
			computing++;
		else if (thread->job_began && now - thread->job_began < LONGEST_BLOCK)
			newly_blocked++;
	}
	if (pool->work_done != pool->work_added && available == 0) {
		/* Files tend to stall together, so add a thread for each newly blocked one. */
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
