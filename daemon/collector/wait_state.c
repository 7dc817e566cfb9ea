#include "collector/wait_state.h"

#include <string.h>

#include "runtime/runtime.h"

/* Further from the leaf, a function says little of the wait. */
#define NATIVE_FRAMES_READ 8
/* A runtime's own locks lie above its native frames, so generated code is read further. */
#define USER_FRAMES_READ 14

/* Starts of kernel functions. In both lists, the first row that fits any frame wins. */
static const struct wait_sign kernel_signs[] = {
	{"do_swap_page", STATE_SWAPPING},
	{"shmem_swapin", STATE_SWAPPING},
	{"try_to_free_pages", STATE_SWAPPING},
	{"try_to_free_mem_cgroup_pages", STATE_SWAPPING},
	{"mem_cgroup_handle_over_high", STATE_SWAPPING},
	{"__mem_cgroup_handle_over_high", STATE_SWAPPING},
	{"__mutex_lock", STATE_LOCK},
	{"rwsem_down_", STATE_LOCK},
	{"percpu_rwsem_wait", STATE_LOCK},
	{"rt_mutex_", STATE_LOCK},
	{"rtlock_slowlock", STATE_LOCK},
	{"rwbase_write_lock", STATE_LOCK},
	{"__rwbase_read_lock", STATE_LOCK},
	{"__down", STATE_LOCK},
	{"__lock_sock", STATE_LOCK},
	{"locks_lock_inode_wait", STATE_LOCK},
	{"fcntl_setlk", STATE_LOCK},
	{"balance_dirty_pages", STATE_DISK},
	{"jbd2_", STATE_DISK},
	{"xlog_", STATE_DISK},
	{"xfs_buf_", STATE_DISK},
	{"btrfs_commit_transaction", STATE_DISK},
	{"rpc_wait_bit_killable", STATE_NETWORK},
	{"do_signal_stop", STATE_SLEEPING},
	{"ptrace_stop", STATE_SLEEPING},
	{"do_freezer_trap", STATE_SLEEPING},
	{"msleep", STATE_SLEEPING},
	{"synchronize_rcu", STATE_SLEEPING},
	{0},
};

/* Parts of names, after each runtime's own. Locks are built from condition variables, and the
 * reverse. */
static const struct wait_sign futex_signs[] = {
	{"runtime.note", STATE_IDLE},    {"mutex_lock", STATE_LOCK},
	{"mutex_cond_lock", STATE_LOCK}, {"mutex_timedlock", STATE_LOCK},
	{"mutex_clocklock", STATE_LOCK}, {"rwlock", STATE_LOCK},
	{"lock_contended", STATE_LOCK},  {"RawMutex", STATE_LOCK},
	{"RawRwLock", STATE_LOCK},       {"pthread_cond_", STATE_IDLE},
	{"Condvar", STATE_IDLE},         {"barrier_wait", STATE_IDLE},
	{"pthread_join", STATE_IDLE},    {"sem_wait", STATE_IDLE},
	{"sem_timedwait", STATE_IDLE},   {0},
};

static const struct wait_sign *earliest_sign(const struct wait_sign *best, const char *name)
{
	for (const struct wait_sign *sign = kernel_signs; sign->text && sign != best; sign++)
		if (*name == *sign->text && strncmp(name, sign->text, strlen(sign->text)) == 0)
			return sign;
	return best;
}

static const struct wait_sign *sign_above_futex(const char *const *names, size_t count)
{
	for (size_t number = 1; count && number <= RUNTIME_COUNT; number++) {
		const struct wait_sign *sign =
			number < RUNTIME_COUNT ? runtimes[number]->wait_signs : futex_signs;
		size_t read = number < RUNTIME_COUNT ? count : MIN(count, NATIVE_FRAMES_READ);
		for (; sign && sign->text; sign++)
			for (size_t i = 0; i < read; i++)
				if (strstr(names[i], sign->text))
					return sign;
	}
	return NULL;
}

void wait_state_refine(const struct profile *profile, struct stack stack, struct raw_sample *sample)
{
	const struct wait_sign *sign = NULL;
	const char *above_futex[USER_FRAMES_READ];
	size_t user_frames = 0, kept = 0;

	for (size_t i = stack.depth; i-- > 0 && user_frames < USER_FRAMES_READ;) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);
		const char *name = profile_string(profile, frame->name);
		if (frame->kind == FRAME_KERNEL) {
			sign = earliest_sign(sign, name);
			/* A wait that a signal broke into goes on under another call's number. */
			if (!sample->wait.is_futex && strcmp(name, "futex_wait_restart") == 0) {
				sample->wait.is_futex = true;
				sample->state = STATE_IDLE;
			}
		} else if (sample->wait.is_futex) {
			if (user_frames++ < NATIVE_FRAMES_READ || frame->kind == FRAME_JIT)
				above_futex[kept++] = name;
		}
	}
	sign = sign ?: sign_above_futex(above_futex, kept);
	if (sign)
		sample->state = sign->state;
}
