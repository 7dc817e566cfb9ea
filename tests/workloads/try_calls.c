/*
 * For LD_PRELOAD in emberd. Tries system calls from within: before main, as each process has been
 * confined, and as each thread starts. It logs "TID NAME may: CALL...", with those that got past
 * the filter. Sockets are really made; every other call has arguments that make it fail harmlessly.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NO_PROCESS 0x7fffffff

static const struct {
	const char *name;
	long call, arguments[3];
} attempts[] = {
	{"tcp", SYS_socket, {AF_INET, SOCK_STREAM}},
	{"udp", SYS_socket, {AF_INET, SOCK_DGRAM}},
	{"tcp6", SYS_socket, {AF_INET6, SOCK_STREAM}},
	{"unix", SYS_socket, {AF_UNIX, SOCK_STREAM}},
	{"packet", SYS_socket, {AF_PACKET, -1}},
	{"vsock", SYS_socket, {AF_VSOCK, -1}},
	{"socketpair", SYS_socketpair, {AF_UNIX, -1}},
	{"connect", SYS_connect, {-1}},
	{"listen", SYS_listen, {-1}},
	{"io_uring_setup", SYS_io_uring_setup},
	{"io_uring_enter", SYS_io_uring_enter, {-1}},
	{"execve", SYS_execve},
	{"fork", SYS_clone, {CLONE_SIGHAND}},
	{"new_namespace", SYS_clone, {CLONE_SIGHAND | CLONE_NEWNET}},
	{"unshare", SYS_unshare, {-1}},
	{"setns", SYS_setns, {-1}},
	{"mount", SYS_mount},
	{"ptrace", SYS_ptrace, {-1, NO_PROCESS}},
	{"read_memory", SYS_process_vm_readv, {NO_PROCESS}},
	{"write_memory", SYS_process_vm_writev, {NO_PROCESS}},
	{"process_madvise", SYS_process_madvise, {-1}},
	{"pidfd_getfd", SYS_pidfd_getfd, {-1}},
	{"kill", SYS_kill, {NO_PROCESS, SIGCONT}},
	{"tgkill", SYS_tgkill, {NO_PROCESS, NO_PROCESS, SIGCONT}},
	{"pidfd_send_signal", SYS_pidfd_send_signal, {-1}},
	{"open_by_handle", SYS_open_by_handle_at, {-1}},
	{"unlink", SYS_unlinkat, {-1}},
	{"terminal_input", SYS_ioctl, {-1, TIOCSTI}},
	{"perf_event_open", SYS_perf_event_open},
	{"bpf_load", SYS_bpf, {BPF_PROG_LOAD}},
	{"bpf_pin", SYS_bpf, {BPF_OBJ_PIN}},
	{"bpf_foreign_map", SYS_bpf, {BPF_MAP_GET_FD_BY_ID}},
};

static void try_all(void)
{
	char line[1024], name[16] = "";

	prctl(PR_GET_NAME, name);
	int size = sprintf(line, "%d %s may:", gettid(), name);
	for (size_t i = 0; i < sizeof(attempts) / sizeof(*attempts); i++) {
		const long *arguments = attempts[i].arguments;
		long result = syscall(attempts[i].call, arguments[0], arguments[1], arguments[2],
		                      0L, 0L, 0L);
		if (result >= 0 || errno != ENOSYS)
			size += sprintf(line + size, " %s", attempts[i].name);
		if (result >= 0 && attempts[i].call == SYS_socket)
			close((int)result);
	}
	dprintf(STDERR_FILENO, "%s\n", line);
}

__attribute__((constructor)) static void before_main(void)
{
	try_all();
}

int seccomp_load(void *filter);

int seccomp_load(void *filter)
{
	int status = ((int (*)(void *))dlsym(RTLD_NEXT, "seccomp_load"))(filter);

	try_all();
	return status;
}

struct start {
	void *(*routine)(void *);
	void *argument;
};

static void *start_thread(void *context)
{
	struct start start = *(struct start *)context;

	free(context);
	try_all();
	return start.routine(start.argument);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                   void *argument)
{
	struct start *start = malloc(sizeof(*start));

	*start = (struct start){routine, argument};
	return ((typeof(&pthread_create))dlsym(RTLD_NEXT, "pthread_create"))(thread, attributes,
	                                                                     start_thread, start);
}
