/* Keeps all captures together within their share of max_memory. */
#pragma once

#include <stddef.h>

struct capture;

/* Downsamples the captures in the list until they fit. */
void capture_memory_fit(struct capture *all);
/* The bytes that one more profile may take while it waits for a worker, beside those `held`. */
size_t capture_memory_room(size_t held);
