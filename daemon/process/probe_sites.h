/* Finds the functions and USDT sites that an --event names, in the files of a running process. */
#pragma once

#include "model/probe_search.h"

extern const struct probe_finder probe_finder;
