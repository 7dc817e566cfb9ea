/*
 * Serves requests under trace ids, until its input ends. For each line it serves a thousand, of
 * which one is slow, and then prints that one's CPU time and wait. It loads the SDK from a library
 * if it is given one. With "flood", each request has a new id. With "stuck", one never ends.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../burn.h"

static void (*publish)(int keys), (*enter)(uint64_t request, const char *tenant), (*leave)(void);

static double seconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin(double length)
{
	for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + length;
	     seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 10000;)
			i++;
}

#define SPINNER(name)                 \
	KEPT void name(double length) \
	{                             \
		spin(length);         \
	}

SPINNER(usual_work)
SPINNER(slow_work)
SPINNER(between_requests)

KEPT double slow_wait(void)
{
	double began = seconds(CLOCK_MONOTONIC);

	usleep(600000);
	return seconds(CLOCK_MONOTONIC) - began;
}

static void serve_thousand(void)
{
	double waited = 0;

	for (int request = 0; request < 1000; request++) {
		enter(request, request % 10 < 7 ? "a" : "b");
		if (request == 500) {
			slow_work(0.4);
			waited = slow_wait();
		} else {
			usual_work(0.0005);
		}
		leave();
		between_requests(0.0001);
	}
	printf("0.4 %f\n", waited);
}

static void *serve(void *unused)
{
	char line[16];

	while (fgets(line, sizeof(line), stdin)) {
		for (uint64_t request = 0; strcmp(line, "flood\n") == 0; request++) {
			enter(request, "a");
			usual_work(0.00001);
		}
		if (strcmp(line, "stuck\n") == 0) {
			enter(1000, "a");
			puts("stuck");
			fflush(stdout);
			pause();
		}
		publish(2);
		serve_thousand();
		fflush(stdout);
	}
	return NULL;
}

int main(int count, char **arguments)
{
	void *sdk = dlopen(count > 1 ? arguments[1] : NULL, RTLD_NOW);
	pthread_t thread;

	publish = dlsym(sdk, "sdk_publish");
	enter = dlsym(sdk, "sdk_enter");
	leave = dlsym(sdk, "sdk_leave");
	publish(1);
	between_requests(0.5);
	pthread_create(&thread, NULL, serve, NULL);
	return pthread_join(thread, NULL);
}
