/* Makes the rows of the recorder's streams from a resolved sample. */
#pragma once

#include "collector/state.h"

void recorder_add_rows(struct collector *collector, const struct raw_sample *sample, uint32_t stack,
                       uint32_t labels);
