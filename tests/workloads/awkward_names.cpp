// Usage: awkward_names SECONDS. Threads and functions whose names mislead readers of text.
#include <pthread.h>
#include <sys/mman.h>

#include <cstdlib>
#include <functional>
#include <thread>

#include "burn.h"

#define APART __attribute__((noinline))

static double slice;

namespace
{
APART double hidden()
{
	return burn(slice) + 1;
}
} // namespace

struct Cursor {
	double position;

	APART Cursor *operator->()
	{
		position += burn(slice);
		return this;
	}

	APART double operator()(int step) const
	{
		return burn(slice) + step;
	}
};

template <typename Number> APART Number twice(Number number)
{
	return number + burn(slice);
}

APART double outer(int start)
{
	std::function<double(int)> inner = [start](int step)
						   APART { return burn(slice) + start + step; };

	return inner(start) + 1;
}

APART void run_as(const char *name)
{
	pthread_setname_np(pthread_self(), name);
	const size_t size = 64 << 10;
	void *pages = mmap(nullptr, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t at = 0; at < size; at += 4096)
		static_cast<volatile char *>(pages)[at] = 1;
	if (hidden() < 0)
		abort();
}

int main(int argc, char **argv)
{
	Cursor cursor = {};

	slice = argc == 2 ? strtod(argv[1], nullptr) / 8 : 0;
	for (const char *name : {"#1 job", "worker 7", "tmux: server"})
		std::thread(run_as, name).join();
	return cursor->position + cursor(argc) + twice(argc) + twice(slice) + outer(argc) < 0;
}
