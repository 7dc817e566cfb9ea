/* A JVM's performance counters, as they lie in its memory and in its hsperfdata file. */
#pragma once

#include "base/cursor.h"

/* The counter's value, from which only zeros can be read if there is no such counter. */
struct cursor counter_find(struct cursor counters, const char *wanted);
