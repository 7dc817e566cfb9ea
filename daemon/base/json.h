/* Numbers and text in JSON. */
#pragma once

#include <jansson.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"

/* A JSON string from any bytes, which need not be valid UTF-8. */
static inline json_t *json_text(const char *text)
{
	char clean[1024];

	return json_stringn(clean, text_clean(clean, sizeof(clean), text, strlen(text)));
}

/* NULL unless the key has a string that is not empty. */
static inline const char *json_text_in(json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text && *text ? text : NULL;
}

/* A sum of counts from a file may be past any integer. */
static inline json_t *json_count(double count)
{
	return json_integer(llround(fmin(count, 0x1p62)));
}

static inline void json_set_count(json_t *object, const char *name, double count)
{
	json_object_set_new(object, name, json_count(count));
}

/* With six decimals at most. */
static inline json_t *json_decimal(double value)
{
	return isfinite(value) ? json_real(round(fmax(fmin(value, 1e36), -1e36) * 1e6) / 1e6)
	                       : json_null();
}

static inline json_t *json_seconds(double nanoseconds)
{
	return json_real(round(nanoseconds / MICROSECOND) / 1e6);
}

/* To the millisecond. */
static inline json_t *json_time(int64_t time)
{
	int64_t milliseconds = time / MILLISECOND;

	return json_real((double)milliseconds / 1000);
}
