#include "base/shell.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static bool is_plain(const char *text)
{
	for (const char *at = text; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("+,-./:@_", *at))
			return false;
	return *text;
}

void shell_append(struct buffer *line, const char *text)
{
	if (is_plain(text)) {
		buffer_append(line, text, strlen(text));
		return;
	}
	buffer_append(line, "'", 1);
	for (const char *at = text; *at; at++)
		buffer_append(line, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
	buffer_append(line, "'", 1);
}
