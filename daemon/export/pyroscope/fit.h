/* For a scraper that passes whole profiles on to Pyroscope, such as Alloy. */
#pragma once

#include "report/labels.h"

/*
 * Drops all labels, since Pyroscope would make a series of each value. Those in `by`, or else the
 * process name, become root frames first, and `by` is left empty. The rarest stacks are summed
 * until Pyroscope's limits are met.
 */
void pyroscope_fit(struct profile *profile, struct root_keys *by);
