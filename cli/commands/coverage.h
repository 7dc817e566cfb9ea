/* The range that a command asks history for, and how much of it the answer covers. */
#pragma once

#include "command.h"
#include "profile/range.h"

/* Resolves the RANGE options, or the range in one word that is the command's operand. */
int resolve_range_argument(const struct invocation *call, struct range_request *request,
                           struct span *ret, struct error *error);

/* Tells the user where each host's fetched profile falls short of the range. */
void say_coverage(const struct invocation *call);
