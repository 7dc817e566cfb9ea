/* Catches std::bad_alloc from each operator new, and leaks through each both before and after. */
#include <cstdio>
#include <new>

#include "stopwatch.h"

#define ALIGNED std::align_val_t(256)

static void *(*const forms[])(size_t) = {
	[](size_t size) { return operator new(size); },
	[](size_t size) { return operator new[](size); },
	[](size_t size) { return operator new(size, ALIGNED); },
	[](size_t size) { return operator new[](size, ALIGNED); },
	[](size_t size) { return operator new(size, std::nothrow); },
	[](size_t size) { return operator new[](size, ALIGNED, std::nothrow); },
};

static void *volatile last;

/* A size for the fast path, and one for the slow. */
UNMERGED void leak(void *(*allocate)(size_t))
{
	for (int i = 0; i < 500; i++)
		last = allocate(1024);
	last = allocate(1 << 20);
}

UNMERGED void leak_before(void *(*allocate)(size_t))
{
	leak(allocate);
	last = nullptr;
}

/* From deeper in the stack than the call that the exception left. */
UNMERGED void leak_after(void *(*allocate)(size_t))
{
	volatile char room[512] = {};

	leak(allocate);
	room[0] = room[1];
}

UNMERGED bool is_refused(void *(*allocate)(size_t))
{
	try {
		return !(last = allocate(((size_t)1 << 47) - (1 << 30)));
	} catch (const std::bad_alloc &) {
		return true;
	}
}

int main()
{
	int refusals = 0;

	for (auto allocate : forms) {
		leak_before(allocate);
		refusals += is_refused(allocate);
		leak_after(allocate);
	}
	fprintf(stderr, "survived %d refusals\n", refusals);
}
