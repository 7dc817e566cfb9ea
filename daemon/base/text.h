/* Names come from profiled programs, so they are cleaned once, on the way in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define TEXT_CUT_MARK "[cut]"

/*
 * Copies `text` as valid UTF-8 in which each control character and broken byte is '?'. Text that
 * does not fit ends in TEXT_CUT_MARK. Returns the length written, without the closing NUL.
 */
size_t text_clean(char *out, size_t capacity, const char *text, size_t length);

static inline bool text_equal(const char *left, const char *right)
{
	return strcmp(left, right) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_starts_with_any(const char *text, const char *const *prefixes); /* Up to NULL. */
#define STARTS_WITH_ANY(text, ...) \
	text_starts_with_any(text, (const char *const[]){__VA_ARGS__, NULL})
bool text_ends_with(const char *text, const char *suffix);
/* The part of `path` after its last slash. */
const char *text_basename(const char *path);
