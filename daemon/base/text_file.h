/* Small files that people write by hand: the config, lists of hosts, tokens. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Reads all of `fd` as text without a byte order mark. `path` is for messages. */
int text_file_read(int fd, const char *path, struct buffer *text, struct error *error);

/* Cuts the next line from `*rest`, without its ending and outer blanks. NULL at the end. */
char *text_next_line(char **rest);
/* The same, passing over blank lines and those that start with '#'. */
char *text_next_entry(char **rest);
