/*
 * The error convention of all of Ember. A function that can fail returns 0 or -errno, and explains
 * itself in a struct error. TRY passes a failure on to the caller.
 */
#pragma once

#include <errno.h>

/* One line for a person: the cause, then the remedy. */
struct error {
	char message[768];
};

/* Sets the message and returns `code`. The arguments may include the old message. */
int fail(struct error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#define TRY(call)                          \
	do {                               \
		int try_status = (call);   \
		if (try_status < 0)        \
			return try_status; \
	} while (0)
