/* Asks the helpers for what only debug files can add to an answer. */
#pragma once

#include "profile/profile.h"

struct server;

/* May replace the profile. Trouble becomes a note in it. For a worker thread. */
void server_add_symbols(struct server *server, struct profile **profile, bool with_lines);
