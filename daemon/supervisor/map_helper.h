/* The helper that asks one process for its map. server/map_requests.h says what the two exchange.
 */
#pragma once

#include "supervisor/helpers.h"

int map_helper_run(const struct helper_call *call, struct error *error);
