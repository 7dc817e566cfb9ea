/* A JVM's performance counters, as they lie in its memory and in its hsperfdata file. */
#pragma once

#include "base/cursor.h"

/* A cursor at the counter's value. If there is no such counter, it is empty and reads as zeros. */
struct cursor counter_find(struct cursor counters, const char *wanted);
