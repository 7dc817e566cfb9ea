/* Formats the name of the file or the peer of an I/O call. */
#pragma once

#include <stddef.h>

#include "sample/triggers/io/io_shared.h"

#define TARGET_NAME_SIZE (sizeof((struct io_target){0}.text) + 16)

/* Empty for a call that has none. */
void io_target_name(const struct io_target *target, char name[static TARGET_NAME_SIZE]);
