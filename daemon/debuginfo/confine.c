#include "debuginfo/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/memory.h"

#define MAX_HEAP (2048 * MIB)
#define MAX_ANSWER (128 * MIB)

static void lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0 && limit.rlim_cur > value)
		setrlimit(resource, &(struct rlimit){value, value});
}

/* Unconfined, libdw opens whatever paths the debug data names. */
static int forbid_system_calls(int answer_fd)
{
	static const int allowed[] = {
		SCMP_SYS(brk),          SCMP_SYS(munmap),        SCMP_SYS(mremap),
		SCMP_SYS(mprotect),     SCMP_SYS(madvise),       SCMP_SYS(futex),
		SCMP_SYS(exit_group),   SCMP_SYS(rt_sigreturn),  SCMP_SYS(mmap),
		SCMP_SYS(gettid),       SCMP_SYS(rt_sigaction),  SCMP_SYS(rt_sigprocmask),
		SCMP_SYS(timer_create), SCMP_SYS(timer_settime), SCMP_SYS(timer_delete),
	};
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(write), 1,
	                              SCMP_A0(SCMP_CMP_EQ, answer_fd));

	for (size_t i = 0; i < ARRAY_LENGTH(allowed) && status == 0; i++)
		status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
	if (status == 0)
		status = seccomp_load(filter);
	seccomp_release(filter);
	return status;
}

static int be_child(confined_work work, const void *context, unsigned seconds, int answer_fd)
{
	struct buffer answer = {0};
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGALRM, SIG_DFL);
	alarm(seconds);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	lower_limit(RLIMIT_CORE, 0);
#ifndef __SANITIZE_ADDRESS__ /* ASan's shadow memory would count against RLIMIT_DATA. */
	lower_limit(RLIMIT_DATA, MAX_HEAP);
#endif
	if (forbid_system_calls(answer_fd) < 0)
		return EXIT_FAILURE;
	work(context, &answer);
	for (size_t done = 0; done < answer.size;) {
		ssize_t written = write(answer_fd, answer.data + done, answer.size - done);
		if (written < 0)
			return EXIT_FAILURE;
		done += written;
	}
	return EXIT_SUCCESS;
}

void run_confined(confined_work work, const void *context, unsigned seconds, struct buffer *ret)
{
	int ends[2], outcome;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return;
	pid_t child = fork();
	if (child == 0) {
		close(ends[0]);
		_exit(be_child(work, context, seconds, ends[1]));
	}
	close(ends[1]);
	int status = buffer_read(ret, ends[0], MAX_ANSWER);
	close(ends[0]);
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &outcome, 0)) != child || outcome != 0 ||
	    status < 0)
		ret->size = 0;
}
