#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "sample/triggers/waiting/waiting.h"

#define CALL_FUTEX_WAITV 449
#define CALL_FUTEX_WAIT 455

/*
 * Condition variables, semaphores and joins use FUTEX_WAIT_BITSET, with a value other than a
 * contended mutex's, and count as idle.
 */
static enum thread_state state_of_futex(const struct wait_detail *detail)
{
	int operation = detail->arguments[1] & FUTEX_CMD_MASK;

	if (operation == FUTEX_WAIT_REQUEUE_PI)
		return STATE_IDLE;
	return operation == FUTEX_WAIT_BITSET && detail->arguments[2] != CONTENDED_MUTEX
	               ? STATE_IDLE
	               : STATE_LOCK;
}

static enum thread_state state_of_file(const struct wait_detail *detail)
{
	if (detail->file == FILE_STORED)
		return STATE_DISK;
	return detail->file == FILE_CONNECTED ? STATE_NETWORK : STATE_IDLE;
}

static enum thread_state state_of_call(const struct wait_detail *detail)
{
	switch (detail->call) {
	case SYS_futex:
		return state_of_futex(detail);
	case SYS_flock:
	case SYS_fcntl:
	case SYS_semop:
	case SYS_semtimedop:
		return STATE_LOCK;
	case SYS_read:
	case SYS_readv:
	case SYS_pread64:
	case SYS_preadv:
	case SYS_preadv2:
	case SYS_write:
	case SYS_writev:
	case SYS_pwrite64:
	case SYS_pwritev:
	case SYS_pwritev2:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_copy_file_range:
		return state_of_file(detail);
	case SYS_connect:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
		return STATE_NETWORK;
	case SYS_fsync:
	case SYS_fdatasync:
	case SYS_sync:
	case SYS_syncfs:
	case SYS_sync_file_range:
	case SYS_msync:
	case SYS_fallocate:
	case SYS_ftruncate:
	case SYS_io_getevents:
		return STATE_DISK;
#ifdef SYS_poll
	case SYS_poll:
#endif
	case SYS_ppoll:
		if (detail->arguments[1])
			return state_of_file(detail);
		/* On arm64, pause() is a ppoll with no files and no timeout. */
		return detail->arguments[2] ? STATE_SLEEPING : STATE_IDLE;
#ifdef SYS_select
	case SYS_select:
#endif
	case SYS_pselect6:
		return detail->arguments[0] ? STATE_IDLE : STATE_SLEEPING;
#ifdef SYS_pause
	case SYS_pause:
	case SYS_epoll_wait:
	case SYS_vfork:
#endif
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_accept:
	case SYS_accept4:
	case SYS_io_uring_enter:
	case SYS_wait4:
	case SYS_waitid:
	case SYS_clone:
	case SYS_clone3:
	case SYS_rt_sigsuspend:
	case SYS_rt_sigtimedwait:
	case SYS_msgrcv:
	case SYS_mq_timedreceive:
	case CALL_FUTEX_WAITV:
	case CALL_FUTEX_WAIT:
		return STATE_IDLE;
	default:
		return STATE_NONE;
	}
}

void guess_wait_state(const struct wait_detail *detail, struct raw_sample *sample)
{
	bool is_kernel_thread = sample->context == CONTEXT_KERNEL_THREAD;

	sample->wait.is_blocked = true;
	sample->state = is_kernel_thread ? STATE_NONE : state_of_call(detail);
	sample->wait.is_futex = !is_kernel_thread &&
	                        (detail->call == SYS_futex || detail->call == CALL_FUTEX_WAITV ||
	                         detail->call == CALL_FUTEX_WAIT);
	/* The kernel counts any io_uring wait as iowait, whatever the requests are. */
	if (detail->is_in_io && detail->call != SYS_io_uring_enter)
		sample->state = STATE_DISK;
	/* Assume a kernel lock: the kernel hides its locking functions from the stack. */
	if (!sample->state && detail->is_uninterruptible)
		sample->state = STATE_LOCK;
	if (!sample->state)
		sample->state = is_kernel_thread ? STATE_IDLE : STATE_SLEEPING;
}

void name_lock(const struct wait_detail *detail, struct raw_sample *sample)
{
	/* Like the sample's other pointers, this lasts until the next record is read. */
	static _Thread_local char name[LEAF_NAME_SIZE];
	uint32_t first = detail->arguments[0];

	if (detail->call == SYS_futex || detail->call == CALL_FUTEX_WAIT)
		snprintf(name, sizeof(name), "futex 0x%" PRIx64,
		         (uint64_t)detail->signature << 32 | first);
	else if (detail->call == SYS_flock || detail->call == SYS_fcntl)
		snprintf(name, sizeof(name), "file lock on fd %u", first);
	else if (detail->call == SYS_semop || detail->call == SYS_semtimedop)
		snprintf(name, sizeof(name), "semaphore set %u", first);
	else
		snprintf(name, sizeof(name), "[other lock]");
	sample->resource = (struct resource){LOCK_KEY, name, strlen(name)};
	sample->wait.is_for_holder = true;
}
