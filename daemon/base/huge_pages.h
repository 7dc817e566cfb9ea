/* Memory for an array that is about to be filled in one go. */
#pragma once

#include <string.h>
#include <sys/mman.h>

#include "base/memory.h"

#define HUGE_PAGE (2 * MIB)

/* Large arrays ask for huge pages: with small ones, page faults take a third of a query's time. */
static inline void *reallocate_at_once(void *old, size_t used, size_t size)
{
	size_t rounded = roundup(size, HUGE_PAGE);
	void *new = size >= HUGE_PAGE / 2 && used <= size / 8 ? aligned_alloc(HUGE_PAGE, rounded)
	                                                      : NULL;

	if (!new)
		return reallocate(old, size, 1);
	madvise(new, rounded, MADV_HUGEPAGE);
	if (used > 0)
		memcpy(new, old, used);
	free(old);
	return new;
}

/* As allocate, for an array whose every page will be written to. */
static inline void *allocate_at_once(size_t count, size_t size)
{
	return memset(reallocate_at_once(NULL, 0, count * size), 0, count * size);
}

/* As RESERVE, for `more` elements after the `count` in use. */
#define RESERVE_AT_ONCE(array, count, capacity, more)                                   \
	do {                                                                            \
		if ((count) + (size_t)(more) > (capacity)) {                            \
			(capacity) = (count) + (count) / 4 + (size_t)(more);            \
			(array) = reallocate_at_once(array, (count) * sizeof(*(array)), \
			                             (capacity) * sizeof(*(array)));    \
		}                                                                       \
	} while (0)
