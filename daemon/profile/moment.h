/* The spellings of one point in time. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * Reads "now", "-10m", "14:05[:30]", "2026-12-25 14:05", RFC 3339 or Unix seconds. A time of day
 * is its latest occurrence up to `now`; if that is not after `after`, it is today's.
 */
int moment_parse(const char *text, int64_t now, int64_t after, int64_t *ret, struct error *error);
