/* The pool of threads, with jobs that block on a pipe until the test lets them go. */
#include <poll.h>

#include "base/memory.h"
#include "base/pool.h"
#include "unit.h"

#define JOBS 100

struct job {
	struct pool_task task;
	bool blocks, is_claimed, is_done, was_overdue;
};

static struct pool *pool;
static struct job jobs[JOBS];
static size_t job_count;
static int gate[2];

static void note_overdue(struct pool_task *task)
{
	((struct job *)task)->was_overdue = true;
}

static void wait_at_gate(void *blocks)
{
	poll(&(struct pollfd){gate[0], POLLIN}, 1, *(bool *)blocks ? -1 : 0);
}

static void pass(void *unused)
{
	for (struct job *job = jobs; job < jobs + job_count && pool_begin_job(pool); job++) {
		if (job->is_claimed)
			continue;
		bool blocks = job->blocks;
		job->is_claimed = true;
		pool_enter(pool, &job->task);
		pool_run_unlocked(pool, wait_at_gate, &blocks);
		pool_leave(pool, &job->task);
		job->is_done = true;
	}
}

static void add_job(bool blocks)
{
	jobs[job_count++] = (struct job){{note_overdue}, blocks};
	pool_add_work(pool);
}

/* As the collector's loop does. Check's timeout ends a test that never gets there. */
static void watch_until(const bool *condition)
{
	for (bool is_first = true; !*condition; is_first = false) {
		pool_poll(pool, is_first, &(struct pollfd){pool_fd(pool), POLLIN}, 1, 10);
		pool_watch(pool);
	}
}

START_TEST(a_job_behind_any_number_of_blocked_ones_is_done)
{
	ck_assert_int_eq(pipe(gate), 0);
	pool = pool_create(pass, NULL);
	ck_assert_int_eq(pool_start(pool), 0);
	while (job_count < JOBS)
		add_job(job_count < JOBS - 1);
	watch_until(&jobs[JOBS - 1].is_done);
	for (size_t i = 0; i < JOBS - 1; i++) {
		watch_until(&jobs[i].was_overdue);
		ck_assert(!jobs[i].is_done);
	}
	close(gate[1]);
	for (size_t i = 0; i < JOBS - 1; i++)
		watch_until(&jobs[i].is_done);
	ck_assert_ptr_null(pool_tasks(pool));
}

static void run_single_job(void *context)
{
	struct job *job = context;

	wait_at_gate(&job->blocks);
	job->is_done = true;
}

static void submit_all(void *unused)
{
	for (size_t i = 0; i < JOBS; i++) {
		jobs[i] = (struct job){.blocks = i % 2};
		ck_assert_int_eq(pool_submit(pool, run_single_job, &jobs[i]), 0);
	}
}

START_TEST(single_jobs_are_awaited_until_the_deadline)
{
	ck_assert_int_eq(pipe(gate), 0);
	pool = pool_create(NULL, NULL);
	ck_assert(pool_wait(pool, 0));
	pool_run_locked(pool, submit_all, NULL);
	ck_assert(!pool_wait(pool, monotonic_now() + 10 * MILLISECOND));
	close(gate[1]);
	ck_assert(pool_wait(pool, INT64_MAX));
	for (size_t i = 0; i < JOBS; i++)
		ck_assert(jobs[i].is_done);
}

static void finish_noted(void *job)
{
	((struct job *)job)->is_done = true;
}

static pid_t threads[JOBS];

static void run_noted_job(void *context)
{
	struct job *job = context;

	wait_at_gate(&job->blocks);
	threads[job - jobs] = gettid();
	pool_run_locked(pool, finish_noted, job);
}

START_TEST(a_lasting_pool_reuses_a_thread_that_is_free_and_never_waits_for_one)
{
	ck_assert_int_eq(pipe(gate), 0);
	pool = pool_create(pass, NULL);
	ck_assert_int_eq(pool_start(pool), 0);
	for (size_t i = 0; i < JOBS; i++) {
		jobs[i].blocks = i == JOBS / 2;
		ck_assert_int_eq(pool_submit(pool, run_noted_job, &jobs[i]), 0);
		if (!jobs[i].blocks)
			watch_until(&jobs[i].is_done);
	}
	close(gate[1]);
	watch_until(&jobs[JOBS / 2].is_done);

	size_t reused = 0;
	for (size_t i = 1; i < JOBS; i++)
		reused += threads[i] == threads[i - 1];
	ck_assert_uint_gt(reused, 0);
}

UNIT_SUITE("pool", a_job_behind_any_number_of_blocked_ones_is_done,
           single_jobs_are_awaited_until_the_deadline,
           a_lasting_pool_reuses_a_thread_that_is_free_and_never_waits_for_one)
