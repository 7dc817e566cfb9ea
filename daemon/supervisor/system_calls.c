#include "supervisor/system_calls.h"

#include <linux/bpf.h>
#include <linux/netlink.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/memory.h"

#define ALWAYS 0
#define ANY_SOCKETS (MAY_USE_UNIX_SOCKETS | MAY_USE_NETWORK)
#define NEW_NAMESPACES                                                                 \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | \
	 CLONE_NEWPID | CLONE_NEWNET)

/*
 * A row applies to a process that has any of its permissions. The names cover each call that a C
 * library may use for the job, on x86-64 and on arm64. A library that gets ENOSYS assumes an older
 * kernel, and falls back. So clone3, whose flags a filter cannot read, is left out.
 */
static const struct {
	unsigned permissions;
	const char *names;
} plain_calls[] = {
	{ALWAYS, "brk mmap munmap mremap mprotect madvise mincore msync mlock munlock membarrier "
                 "memfd_create"},
	{ALWAYS, "exit exit_group futex set_robust_list set_tid_address rseq sched_yield "
                 "sched_getaffinity sched_getparam sched_getscheduler sched_get_priority_min "
                 "sched_get_priority_max getpriority getcpu prctl seccomp restart_syscall"},
	{ALWAYS, "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait "
                 "rt_sigpending sigaltstack pause alarm setitimer"},
	{ALWAYS, "clock_gettime clock_getres gettimeofday time nanosleep clock_nanosleep "
                 "timerfd_create timerfd_settime timerfd_gettime timer_create timer_settime "
                 "timer_delete"},
	{ALWAYS, "getpid getppid gettid getuid geteuid getresuid getgid getegid getresgid "
                 "getgroups capget getrlimit setrlimit getrusage times sysinfo uname getrandom"},
	{ALWAYS, "open openat openat2 close close_range dup dup2 dup3 fcntl read readv pread64 "
                 "preadv write writev pwrite64 pwritev lseek ftruncate fadvise64 readahead"},
	{ALWAYS, "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 "
                 "readlink readlinkat getdents64 getcwd chdir fchdir umask"},
	{ALWAYS, "poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait "
                 "epoll_pwait2 eventfd2 pipe pipe2"},
	{ALWAYS, "recvfrom recvmsg sendto sendmsg shutdown getsockopt getsockname getpeername"},
	{ANY_SOCKETS, "connect setsockopt"},
	{MAY_USE_NETWORK, "accept accept4 bind sendmmsg recvmmsg sendfile"},
	{MAY_SAMPLE, "process_vm_readv inotify_init1 inotify_add_watch "
                     "inotify_rm_watch pidfd_open setpriority"},
	{MAY_MANAGE_FILES, "mkdir mkdirat rmdir rename renameat renameat2 unlink unlinkat chmod "
                           "fchmod fchmodat fchown utime utimes utimensat fallocate flock fsync "
                           "fdatasync"},
	{MAY_FORK, "wait4 waitid"},
	{MAY_EXECUTE, "execve arch_prctl"},
	{MAY_ATTACH, "setgroups setresgid setresuid capset pidfd_open pidfd_send_signal mknod "
                     "mknodat unlink unlinkat"},
};

/*
 * Compares only the low 32 bits: the kernel ignores the rest, and C libraries fill them
 * differently.
 */
#define IS(number, value)                                                 \
	{                                                                 \
		number, SCMP_CMP_MASKED_EQ, UINT32_MAX, (uint32_t)(value) \
	}

static const struct {
	unsigned permissions;
	int call;
	struct scmp_arg_cmp conditions[2];
} narrowed_calls[] = {
	{ALWAYS,
         SCMP_SYS(clone),
         {{0, SCMP_CMP_MASKED_EQ, NEW_NAMESPACES | CLONE_THREAD, CLONE_THREAD}}},
	{MAY_FORK, SCMP_SYS(clone), {{0, SCMP_CMP_MASKED_EQ, NEW_NAMESPACES, 0}}},
	/* prlimit on itself, and kill with signal 0 to test whether a process exists. */
	{ALWAYS, SCMP_SYS(prlimit64), {IS(0, 0)}},
	{ALWAYS, SCMP_SYS(kill), {IS(1, 0)}},
	{MAY_SAMPLE, SCMP_SYS(sched_setscheduler), {IS(0, 0), IS(1, SCHED_BATCH)}},
	/* futimens(), for the copy of the vDSO. */
	{ALWAYS, SCMP_SYS(utimensat), {{1, SCMP_CMP_EQ, 0}}},

	{ALWAYS, SCMP_SYS(ioctl), {IS(1, FIONREAD)}},
	{ALWAYS, SCMP_SYS(ioctl), {IS(1, FIONBIO)}},
	{MAY_USE_NETWORK, SCMP_SYS(ioctl), {IS(1, SIOCGIFINDEX)}},
	{MAY_SAMPLE,
         SCMP_SYS(ioctl),
         {{1, SCMP_CMP_MASKED_EQ, 0xff00, PERF_EVENT_IOC_ENABLE & 0xff00}}},

	{ANY_SOCKETS, SCMP_SYS(socket), {IS(0, AF_UNIX)}},
	/* Restricted: a socket from a pair can send to any named socket, such as syslog's. */
	{MAY_USE_NETWORK, SCMP_SYS(socketpair), {IS(0, AF_UNIX)}},
	{MAY_USE_NETWORK, SCMP_SYS(socket), {IS(0, AF_INET)}},
	{MAY_USE_NETWORK, SCMP_SYS(socket), {IS(0, AF_INET6)}},
	/* For getaddrinfo(), to learn the host's addresses. */
	{MAY_USE_NETWORK, SCMP_SYS(socket), {IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)}},
};

/* None of these pins an object, opens another process's map or program, or test-runs a program. */
static const enum bpf_cmd sampling_commands[] = {
	BPF_MAP_CREATE,         BPF_MAP_LOOKUP_ELEM,
	BPF_MAP_UPDATE_ELEM,    BPF_MAP_DELETE_ELEM,
	BPF_MAP_GET_NEXT_KEY,   BPF_MAP_LOOKUP_AND_DELETE_ELEM,
	BPF_MAP_LOOKUP_BATCH,   BPF_MAP_LOOKUP_AND_DELETE_BATCH,
	BPF_MAP_FREEZE,         BPF_PROG_LOAD,
	BPF_PROG_BIND_MAP,      BPF_BTF_LOAD,
	BPF_BTF_GET_NEXT_ID,    BPF_BTF_GET_FD_BY_ID,
	BPF_OBJ_GET_INFO_BY_FD, BPF_RAW_TRACEPOINT_OPEN,
	BPF_LINK_CREATE,        BPF_ITER_CREATE,
};

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

static bool applies(unsigned wanted, unsigned held)
{
	return wanted == ALWAYS || wanted & held;
}

static int allow_by_name(scmp_filter_ctx filter, const char *names)
{
	AUTO_FREE char *copy = copy_text(names);

	for (char *name, *rest = copy; (name = strsep(&rest, " "));) {
		int call = seccomp_syscall_resolve_name(name);
		/* Negative for a call that this architecture, or this libseccomp, does not have. */
		if (call >= 0)
			TRY(seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0));
	}
	return 0;
}

static int allow_if(scmp_filter_ctx filter, int call, const struct scmp_arg_cmp conditions[2])
{
	return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, conditions[1].op ? 2 : 1,
	                              conditions);
}

int system_calls_limit(unsigned permissions)
{
	AUTO(seccomp_release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

	if (!filter)
		return -ENOSYS;
	for (size_t i = 0; i < ARRAY_LENGTH(plain_calls); i++)
		if (applies(plain_calls[i].permissions, permissions))
			TRY(allow_by_name(filter, plain_calls[i].names));
	for (size_t i = 0; i < ARRAY_LENGTH(narrowed_calls); i++)
		if (applies(narrowed_calls[i].permissions, permissions))
			TRY(allow_if(filter, narrowed_calls[i].call, narrowed_calls[i].conditions));
	for (size_t i = 0; permissions & MAY_SAMPLE && i < ARRAY_LENGTH(sampling_commands); i++)
		TRY(allow_if(filter, SCMP_SYS(bpf),
		             (struct scmp_arg_cmp[2]){IS(0, sampling_commands[i])}));
	/* For raise() and abort(). */
	TRY(allow_if(filter, SCMP_SYS(tgkill), (struct scmp_arg_cmp[2]){IS(0, getpid())}));
	return seccomp_load(filter);
}
