/* For a scraper that passes whole profiles on to Pyroscope, such as Alloy. */
#pragma once

#include "report/labels.h"

/*
 * Each label would be a series there, so those in `by` become root frames, or else the process, and
 * all are dropped. `by` is left empty. The rarest stacks are summed until the limits are met.
 */
void pyroscope_fit(struct profile *profile, struct root_keys *by);
