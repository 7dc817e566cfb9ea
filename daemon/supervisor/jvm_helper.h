/* The helper that asks one JVM for its map. server/jvm_maps.h says what the two exchange. */
#pragma once

#include "supervisor/helpers.h"

int jvm_helper_run(const struct helper_call *call, struct error *error);
