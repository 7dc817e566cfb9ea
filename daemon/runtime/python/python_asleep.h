/* Reads the Python frames of a blocked thread, which BPF can read only in the thread itself. */
#pragma once

#include "base/buffer.h"
#include "model/raw_sample.h"

/*
 * Appends them as BPF would have sent them. Appends nothing if the thread has run since the sample,
 * as they would not be the sample's. Blocks.
 */
void python_read_asleep(const struct raw_sample *sample, uint8_t version, struct buffer *out);
