/* Usage: lifetimes CASE ARGUMENT... What a process can do to its identity and its mappings. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define PERIOD 0.25

#define SPINNER(name)                \
	KEPT double name(void)       \
	{                            \
		return burn(PERIOD); \
	}
SPINNER(in_parent)
SPINNER(in_child)
SPINNER(in_thread)

static void run_program(char **command)
{
	execv(command[0], command);
	err(1, "%s", command[0]);
}

static void fork_then_exec(char **command)
{
	in_parent();
	if (fork() == 0) {
		prctl(PR_SET_NAME, "forked");
		in_child();
		run_program(command);
	}
	wait(NULL);
}

static void *spin_then_exec(void *command)
{
	in_thread();
	run_program(command);
	return NULL;
}

static void exec_from_thread(char **command)
{
	pthread_t thread;

	pthread_create(&thread, NULL, spin_then_exec, command);
	pthread_join(thread, NULL);
}

/* Each line of input starts a burst. */
static void *spin_on_request(void *name)
{
	char line[16];

	prctl(PR_SET_NAME, name);
	while (fgets(line, sizeof(line), stdin)) {
		in_thread();
		puts("done");
		fflush(stdout);
	}
	return NULL;
}

static void leave_thread_behind(char **arguments)
{
	pthread_t thread;

	pthread_create(&thread, NULL, spin_on_request, "worker 7");
	pthread_exit(NULL);
}

static void run_from_memory(char **command)
{
	int fd = memfd_create("payload", MFD_CLOEXEC);

	sendfile(fd, open(command[0], O_RDONLY), NULL, 1 << 30);
	unlink(command[0]);
	fexecve(fd, command, environ);
	err(1, "fexecve");
}

/* Runs each program under the same pid. */
static void reuse_pid(char **programs)
{
	pid_t pid = 0;

	for (; *programs; programs++) {
		struct clone_args how = {
			.exit_signal = SIGCHLD,
			.set_tid = pid ? (uintptr_t)&pid : 0,
			.set_tid_size = pid ? 1 : 0,
		};
		pid = syscall(SYS_clone3, &how, sizeof(how));
		if (pid < 0)
			err(1, "clone3");
		if (pid == 0)
			run_program((char *[]){*programs, "0.25", NULL});
		wait(NULL);
	}
}

typedef double (*entry)(double);

static void load_in_turn(char **libraries)
{
	for (; *libraries; libraries++) {
		void *library = dlopen(*libraries, RTLD_NOW);
		entry run = (entry)dlsym(library, "run");
		printf("%p\n", run);
		run(PERIOD);
		dlclose(library);
	}
}

/* Moves a library's code with mremap, of which the kernel tells nobody, and runs it there. */
static void move_code(char **arguments)
{
	void *library = dlopen(arguments[0], RTLD_NOW);
	char *run = dlsym(library, "run");
	Dl_info where;
	const size_t page = getpagesize();
	const size_t pages = 5;

	dladdr(run, &where);
	char *base = where.dli_fbase;
	char *target = mmap(NULL, pages * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t at = 0; at < pages * page; at += page)
		if (mremap(base + at, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, target + at) ==
		    MAP_FAILED)
			err(1, "mremap");
	puts("ready");
	fflush(stdout);
	((entry)(target + (run - base)))(1000);
	_exit(0);
}

/* COUNT COMMAND...: two at a time. Prints the CPU time that they took. */
static void run_many(char **arguments)
{
	struct rusage usage;

	for (long started = 0; started < strtol(arguments[0], NULL, 10); started++) {
		if (started >= 2)
			wait(NULL);
		if (fork() == 0)
			run_program(arguments + 1);
	}
	while (wait(NULL) > 0)
		continue;
	getrusage(RUSAGE_CHILDREN, &usage);
	printf("%f\n", (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	                       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(char **arguments);
	} cases[] = {
		{"fork-then-exec", fork_then_exec},
		{"exec-from-thread", exec_from_thread},
		{"leave-thread", leave_thread_behind},
		{"memfd", run_from_memory},
		{"reuse-pid", reuse_pid},
		{"load-in-turn", load_in_turn},
		{"move-code", move_code},
		{"many", run_many},
	};

	for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run(argv + 2);
			return 0;
		}
	}
	errx(2, "no such case");
}
