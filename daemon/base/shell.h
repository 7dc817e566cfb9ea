/* Command lines that a shell will read. */
#pragma once

#include "base/buffer.h"

/* Appends the text so that it stays one word, in quotes where it needs them. */
void shell_append(struct buffer *line, const char *text);
