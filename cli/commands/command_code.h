/*
 * Probes go into the files that a process has mapped, and stay through an exec. So a command's
 * allocator is probed from its first call if the process that is to run it maps those files first.
 * The daemon also learns from them which runtime's walk to load before the command starts.
 */
#pragma once

#include <stdbool.h>

/* Maps the program and, if asked, the libraries that can be found, and runs none of them. */
void map_command_code(const char *command, bool with_libraries);
