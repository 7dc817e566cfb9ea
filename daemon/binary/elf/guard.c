#include "binary/elf/guard.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static _Thread_local guard_flag *volatile current;
static struct sigaction previous_action;
static uintptr_t page_size;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	void *page = (void *)((uintptr_t)info->si_addr & -page_size);

	if (current && info->si_code == BUS_ADRERR &&
	    mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
	            page) {
		*current = true;
	} else {
		sigaction(SIGBUS, &previous_action, NULL);
		raise(SIGBUS);
	}
	errno = saved_errno;
}

static void install_handler(void)
{
	struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};

	page_size = sysconf(_SC_PAGESIZE);
	sigaction(SIGBUS, &action, &previous_action);
}

/* Worker threads tend to block every signal, and a blocked fault is fatal. */
static void prepare_thread(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	sigset_t signals;

	pthread_once(&once, install_handler);
	sigemptyset(&signals);
	sigaddset(&signals, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

guard_flag *guard_enter(guard_flag *faulted)
{
	static _Thread_local bool prepared;
	guard_flag *outer = current;

	if (!prepared)
		prepare_thread();
	prepared = true;
	current = faulted;
	return outer;
}

void guard_leave(guard_flag **outer)
{
	current = *outer;
}
