/* Notes for a user who would otherwise not know that there is more to see. */
#pragma once

#include "command.h"
#include "report/output.h"

void say_hints(const struct invocation *call, const struct output_options *options,
               const struct profile *profile);
