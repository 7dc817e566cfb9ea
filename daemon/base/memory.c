#include "base/memory.h"

#include <stdarg.h>
#include <string.h>

#include "base/log.h"

static void *checked(void *pointer)
{
	if (!pointer) {
		log_error("out of memory: ask for less at once, or raise the memory limit");
		_exit(EXIT_FAILURE);
	}
	return pointer;
}

void *allocate(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *reallocate(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *copy_text(const char *text)
{
	return checked(strdup(text));
}

char *format_text(const char *format, ...)
{
	char *text;
	va_list arguments;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return checked(length < 0 ? NULL : text);
}
