/*
 * The history's rows of resident growth. A sampled page gets one row once it has lasted a second,
 * and another when it is released, so any range can tell what was left at its end.
 */
#pragma once

#include "collector/state.h"

/* Call before the collector's dictionary is emptied. */
void growth_settle(struct collector *collector);
/* Call after a review of the pages. With `all`, it also reports pages under a second old. */
void growth_report(struct collector *collector, bool all);
void growth_clear(struct growth *growth);
