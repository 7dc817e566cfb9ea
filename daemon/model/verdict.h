/* The result of one of doctor's checks. */
#pragma once

#include <jansson.h>

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* Ember works, with less than it could. */
	VERDICT_PROBLEM, /* Ember does not work. */
};

/* Appends {name, status, detail, fix} to the array. The fix is left out of a check that is fine. */
void add_verdict(json_t *checks, const char *name, enum verdict verdict, const char *fix,
                 const char *format, ...) __attribute__((format(printf, 5, 6)));
