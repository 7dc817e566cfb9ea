/* For work that cannot be given up halfway, and so must not begin on a file that would stall it. */
#pragma once

#include <stdbool.h>

/* Opens, reads and closes the file on another thread, and is true if that takes seconds. */
bool file_stalls(const char *path);
