/* Reading a daemon's JSON for the terminal. A missing field is empty, or 0. */
#pragma once

#include <jansson.h>

#include "base/text.h"
#include "base/units.h"

struct clean_text {
	char text[1024];
};

/* Another host's words are not trusted with the terminal. */
static inline struct clean_text text_of(json_t *object, const char *name)
{
	const char *raw = json_string_value(json_object_get(object, name)) ?: "";
	struct clean_text clean;

	text_clean(clean.text, sizeof(clean.text), raw, strlen(raw));
	return clean;
}

static inline double number_of(json_t *object, const char *name)
{
	return json_number_value(json_object_get(object, name));
}

static inline struct short_text count_of(json_t *object, const char *name)
{
	return format_count(number_of(object, name));
}
