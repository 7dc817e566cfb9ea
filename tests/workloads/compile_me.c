/* Something for the compiler to chew on for a tenth of a second. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFINE_SORT(type)                                                                 \
	long sort_##type(type *items, size_t count);                                      \
	long sort_##type(type *items, size_t count)                                       \
	{                                                                                 \
		long moves = 0;                                                           \
		for (size_t gap = count / 2; gap > 0; gap /= 2)                           \
			for (size_t i = gap; i < count; i++)                              \
				for (size_t j = i; j >= gap && items[j - gap] > items[j]; \
				     j -= gap) {                                          \
					type held = items[j];                             \
					items[j] = items[j - gap];                        \
					items[j - gap] = held;                            \
					moves++;                                          \
				}                                                         \
		for (size_t i = 0; i < count; i++)                                        \
			printf("%zu %g\n", i, (double)items[i]);                          \
		return moves;                                                             \
	}

DEFINE_SORT(char)
DEFINE_SORT(short)
DEFINE_SORT(int)
DEFINE_SORT(long)
DEFINE_SORT(unsigned)
DEFINE_SORT(size_t)
DEFINE_SORT(float)
DEFINE_SORT(double)
