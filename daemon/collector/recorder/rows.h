/* Makes the rows of the recorder's streams from a resolved sample. */
#pragma once

#include "collector/state.h"

void recorder_add_rows(struct collector *collector, const struct raw_sample *sample,
                       struct row row);
