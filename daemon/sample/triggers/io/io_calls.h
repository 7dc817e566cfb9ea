/* Which system calls are I/O. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "sample/triggers/io/io_shared.h"

enum io_shape io_call_shape(uint64_t call);
/* Fails if the list names a call that is not one of them. */
int io_calls_check(const struct call_list *list, struct error *error);
