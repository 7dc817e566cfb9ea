#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static const char *process_name = "ember";

void log_set_name(const char *name)
{
	process_name = name;
}

void log_line(const char *level, const char *format, ...)
{
	char raw[1024];
	char clean[sizeof(raw)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_clean(clean, sizeof(clean), raw, strlen(raw));
	fprintf(stderr, "%s: %s%s\n", process_name, level, clean);
}
