/* Parsing a point in time. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * Reads "now", "-10m", "14:05[:30]", "2026-12-25 14:05", RFC 3339 or Unix seconds. A time of day
 * that is still to come today means yesterday's, unless that would not be later than `after`.
 */
int moment_parse(const char *text, int64_t now, int64_t after, int64_t *ret, struct error *error);
