/* Preloaded, it makes a program's wall clock CLOCK_BEHIND seconds slow. The host's is untouched. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long behind;

__attribute__((constructor)) static void read_shift(void)
{
	const char *text = getenv("CLOCK_BEHIND");

	behind = text ? strtol(text, NULL, 10) : 0;
}

int shifted_time(clockid_t clock, struct timespec *time) __asm__("clock_gettime");

int shifted_time(clockid_t clock, struct timespec *time)
{
	int status = (int)syscall(SYS_clock_gettime, clock, time);

	if (status == 0 && clock == CLOCK_REALTIME)
		time->tv_sec -= behind;
	return status;
}
