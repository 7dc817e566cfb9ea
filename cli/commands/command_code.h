/*
 * Probes are placed in the files that a process has mapped, and survive an exec. So mapping a
 * command's files before the exec lets its allocator be probed from the first call. The mappings
 * also tell the daemon which runtime's walk to load before the command starts.
 */
#pragma once

#include <stdbool.h>

/* Maps the program and, if asked, the libraries that can be found, and runs none of them. */
void map_command_code(const char *command, bool with_libraries);
