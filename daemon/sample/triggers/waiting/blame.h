/*
 * Who is to blame for a wait. A lock is handed from each thread to the next, so the waker may have
 * held it for only the last moment. If the waker itself waited at the same place meanwhile, that
 * part of the wait goes to whomever it blamed.
 */
#pragma once

#include "sample/triggers/waiting/thread_times.h"
#include "sample/triggers/waiting/wait_detail.h"

/* A thread that held a lock this many ns is sampled, in case a later waiter blames it. */
#define LONG_HOLD 1000000

/* A key for where the thread waits for a lock. 0 unless it is in a system call that locks use. */
static __always_inline __u64 place_of_lock_wait(struct task_struct *task)
{
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	__s32 call = saved_register(saved, SAVED_CALL);

	if (call != __NR_futex && call != __NR_flock && call != __NR_fcntl && call != __NR_semop &&
	    call != __NR_semtimedop)
		return 0;
	/* Only offsets within a page are used, since load addresses differ between processes. */
	__u64 place = (saved_register(saved, SAVED_IP) % PAGE) << 16 | call;
	/* A mutex has one futex, which tells it from others. A monitor has one for each waiter. */
	if (call == __NR_futex && (__u32)saved_register(saved, SAVED_THIRD) == CONTENDED_MUTEX)
		place |= (saved_register(saved, SAVED_FIRST) % PAGE) << 32;
	return place;
}

/*
 * Decides which holder's sample the blocked part of `wait` is charged to. `times->wake` comes in as
 * the id of the waker's sample, and may become an earlier holder's. True if the waker's sample has
 * to be taken.
 */
static __always_inline bool settle_blame(struct thread_times *times, struct task_struct *woken,
                                         const struct lock_wait *waker, const struct wait *wait,
                                         bool is_due)
{
	__u64 start = wait->edges[PART_BLOCKED], now = wait->edges[PART_THROTTLED];
	__u64 place = place_of_lock_wait(woken);

	if (!place)
		return is_due;
	__u64 held = excess(now, waker->place == place ? greater(start, waker->ended_at) : start);
	times->last_lock = (struct lock_wait){place, now};
	/* Blame whoever held the lock at a random moment of the wait. */
	if (waker->blamed && waker->blamed_until > start &&
	    ((now - start) >> 10) * (bpf_get_prandom_u32() & 1023) > held) {
		times->wake = times->last_lock.blamed = waker->blamed;
		times->last_lock.blamed_until = waker->blamed_until;
		return false;
	}
	if (!is_due && held < LONG_HOLD)
		return false;
	times->last_lock.blamed = times->wake;
	times->last_lock.blamed_until = now;
	return true;
}
