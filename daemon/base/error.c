#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

int fail(struct error *error, int code, const char *format, ...)
{
	char raw[sizeof(error->message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	/* Messages quote paths and names that others chose, and end up on terminals. */
	text_clean(error->message, sizeof(error->message), raw, strlen(raw));
	return code;
}
