/* Numbers as people write and read them: one grammar for options, routes and the config. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool parse_integer(const char *text, int64_t *ret);
/* "250ms", "1h30m", "1.5d"; a bare number is seconds. Gives nanoseconds. */
bool parse_duration(const char *text, int64_t *ret);
/* "512K", "40MB", "1.5GiB", all powers of 1024; a bare number is bytes. */
bool parse_size(const char *text, int64_t *ret);

/* Returned by value, so that several fit in one printf: format_count(n).text */
struct short_text {
	char text[48];
};

struct short_text format_count(double count); /* "5,874" */
struct short_text format_duration(int64_t nanoseconds); /* "1h30m", as parse_duration reads it */
struct short_text format_size(double bytes); /* "12.3 MB" */
