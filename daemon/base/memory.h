/*
 * Allocation and scoped cleanup. Every table has its own ceiling, so running out of memory is
 * fatal rather than an error that each caller must pass on.
 */
#pragma once

#include <dirent.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define CACHE_LINE 64

/* Zeroed; never NULL. */
void *allocate(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *reallocate(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *copy_text(const char *text) __attribute__((malloc, returns_nonnull));
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

#define NEW(type) ((type *)allocate(1, sizeof(type)))

/* Makes room for `needed` elements in a growing array. New elements are not cleared. */
#define RESERVE(array, capacity, needed)                                                  \
	do {                                                                              \
		if ((size_t)(needed) > (capacity)) {                                      \
			(capacity) = MAX((size_t)(needed), (size_t)(capacity)*3 / 2 + 8); \
			(array) = reallocate(array, capacity, sizeof(*(array)));          \
		}                                                                         \
	} while (0)

/* A growing array: declare with VECTOR(type), start zeroed, and free `items`. */
#define VECTOR(type)                    \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

/* An empty vector's items may be NULL, to which C allows not even 0 to be added. */
#define VECTOR_END(vector) ((vector).count ? (vector).items + (vector).count : (vector).items)

#define VECTOR_PUSH(vector, ...)                                                \
	do {                                                                    \
		RESERVE((vector).items, (vector).capacity, (vector).count + 1); \
		(vector).items[(vector).count] = (__VA_ARGS__);                 \
		(vector).count++;                                               \
	} while (0)

/* qsort for arrays that may be empty and NULL. */
static inline void sort_array(void *items, size_t count, size_t size,
                              int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, size, compare);
}

/* Binary search: how many of `count` items meet `condition`. Those that do must come first. */
#define PARTITION_POINT(count, index, condition)                                 \
	({                                                                       \
		size_t first_left = 0, end_left = (count);                       \
		while (first_left < end_left) {                                  \
			size_t index = first_left + (end_left - first_left) / 2; \
			if (condition)                                           \
				first_left = index + 1;                          \
			else                                                     \
				end_left = index;                                \
		}                                                                \
		first_left;                                                      \
	})

static inline void free_scoped(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_scoped(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

#define AUTO_FREE __attribute__((cleanup(free_scoped)))
#define AUTO_CLOSE __attribute__((cleanup(close_scoped), unused))

/* After DEFINE_CLEANUP(struct x *, x_destroy), declare with `AUTO(x_destroy) struct x *x`. */
#define DEFINE_CLEANUP(type, destroy)                                              \
	static inline __attribute__((unused)) void destroy##_scoped(type *pointer) \
	{                                                                          \
		if (*pointer)                                                      \
			destroy(*pointer);                                         \
	}
#define AUTO(destroy) __attribute__((cleanup(destroy##_scoped)))

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

/* These hand a scoped resource over to someone else. */
#define TAKE(pointer)                                  \
	({                                             \
		__typeof__(pointer) taken = (pointer); \
		(pointer) = NULL;                      \
		taken;                                 \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
