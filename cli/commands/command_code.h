/*
 * Probes go into the files that a process has mapped, and stay through an exec. So a command's
 * allocator is probed from its first call if the process that is to run it maps those files first.
 */
#pragma once

/* Maps the program and its libraries, as far as they can be found, and runs none of them. */
void map_command_code(const char *command);
