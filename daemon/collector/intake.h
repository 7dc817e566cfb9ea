/* Takes in what the sampler has gathered. Called with the collector's lock. */
#pragma once

#include "collector/state.h"

/* Drains the rings up to this moment, which it returns. */
int64_t intake_drain(struct collector *collector);
void intake_sample(struct collector *collector, struct raw_sample *sample);
/* Anything known of processes and kernel code from before `time` may be out of date. */
void intake_records_lost(struct collector *collector, int64_t time);
