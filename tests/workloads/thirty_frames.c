/* Spins for good, 30 frames deep, along ever different paths through 64 functions. */
#include <stdint.h>

#include "burn.h"

#define OWN_FRAMES 26

typedef uint64_t step(int depth, uint64_t path);
static step *const steps[64];

#define DEFINE_STEP(number)                                        \
	KEPT uint64_t step_##number(int depth, uint64_t path)      \
	{                                                          \
		char locals[64 + 2 * (number)];                    \
		__asm__ volatile("" : : "r"(locals) : "memory");   \
		path = path * 6364136223846793005U + 1;            \
		if (depth > 1)                                     \
			return steps[path >> 58](depth - 1, path); \
		for (int i = 0; i < 20000; i++)                    \
			__asm__ volatile("" : "+r"(path));         \
		return path;                                       \
	}
#define NAME_STEP(number) step_##number,

/* clang-format off */
#define EIGHT(X, tens) X(tens##0) X(tens##1) X(tens##2) X(tens##3) X(tens##4) X(tens##5) X(tens##6) X(tens##7)
#define ALL(X) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3) EIGHT(X, 4) EIGHT(X, 5) EIGHT(X, 6) EIGHT(X, 7) EIGHT(X, 8)
ALL(DEFINE_STEP)
static step *const steps[64] = {ALL(NAME_STEP)};
/* clang-format on */

int main(void)
{
	for (uint64_t path = 1;;)
		path = steps[0](OWN_FRAMES, path);
}
