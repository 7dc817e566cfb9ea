#include "binary/names/cpu_limit.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"

#define EXPIRY_SIGNAL SIGVTALRM

static _Thread_local const struct limited_call *volatile running;
static _Thread_local volatile bool has_expired;

static void on_expiry(int number)
{
	if (!running)
		return;
	has_expired = true;
	running->interrupt(running->context);
}

static void prepare_thread(void)
{
	/* A jump out of the handler would otherwise leave the signal blocked. */
	struct sigaction action = {.sa_handler = on_expiry, .sa_flags = SA_NODEFER | SA_RESTART};
	sigset_t signals;

	sigaction(EXPIRY_SIGNAL, &action, NULL);
	sigemptyset(&signals);
	sigaddset(&signals, EXPIRY_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

bool run_with_cpu_limit(const struct limited_call *call, int64_t nanoseconds)
{
	static _Thread_local bool is_prepared;
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = EXPIRY_SIGNAL};
	struct timespec period = timespec_of(nanoseconds);
	timer_t timer;

	if (!is_prepared)
		prepare_thread();
	is_prepared = true;
	event._sigev_un._tid = gettid();
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0)
		return false;
	has_expired = false;
	running = call;
	timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
	call->run(call->context);
	running = NULL;
	timer_delete(timer);
	return !has_expired;
}
