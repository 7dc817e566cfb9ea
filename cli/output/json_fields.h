/* Reading a daemon's JSON for the terminal. A missing field is empty, or 0. */
#pragma once

#include <jansson.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

struct clean_text {
	char text[1024];
};

/* Text from another host is cleaned before it reaches the terminal. */
static inline struct clean_text clean_text_of(json_t *string)
{
	const char *raw = json_string_value(string) ?: "";
	struct clean_text clean;

	text_clean(clean.text, sizeof(clean.text), raw, strlen(raw));
	return clean;
}

static inline struct clean_text text_of(json_t *object, const char *name)
{
	return clean_text_of(json_object_get(object, name));
}

static inline double number_of(json_t *object, const char *name)
{
	return json_number_value(json_object_get(object, name));
}

static inline struct short_text count_of(json_t *object, const char *name)
{
	return format_count(number_of(object, name));
}

/* A time or a duration, from seconds. */
static inline int64_t nanoseconds_of(json_t *object, const char *name)
{
	return llround(fmin(fmax(number_of(object, name), 0), 4e9) * 1000) * MILLISECOND;
}
