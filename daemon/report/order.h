/* Sorting a table's ids, so that the table itself need not move. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

/* The ids from 0 up to `count`, in order. `compare` is given pointers to two of them. */
static inline uint32_t *sorted_ids(size_t count, int (*compare)(const void *, const void *, void *),
                                   const void *context)
{
	uint32_t *ids = allocate(count, sizeof(*ids));

	for (size_t i = 0; i < count; i++)
		ids[i] = i;
	qsort_r(ids, count, sizeof(*ids), compare, (void *)context);
	return ids;
}

static inline void reverse_ids(uint32_t *ids, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		uint32_t first = ids[i];
		ids[i] = ids[count - 1 - i];
		ids[count - 1 - i] = first;
	}
}
