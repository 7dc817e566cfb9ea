/* What an event was done to, such as a file or a lock. Its name becomes a custom label. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* --by takes these keys without "label:". */
#define FILE_KEY "file"
#define LOCK_KEY "lock"

struct resource {
	const char *key; /* NULL if there is none. */
	const char *name; /* Not ended by NUL. */
	size_t length;
	bool is_frame; /* The name is also added as a frame, at the leaf end of the stack. */
};
