/* Asks the helpers for what only debug files can add to an answer. */
#pragma once

#include "server/route.h"

/* May replace the exchange's profile. Trouble becomes a note in it. For a worker thread. */
void exchange_add_symbols(struct exchange *exchange, bool with_lines);
