/* Frames as bpftrace and the BCC tools print them, one on each line. */
#pragma once

#include "profile/profile.h"

/* [#INDEX] [ADDRESS] SYMBOL[+OFFSET] [MODULE] */
uint32_t tracer_add_frame(struct profile *profile, const char *text);

/*
 * These tools do not say which frames are the kernel's. Marks those from the leaf, which is first,
 * to the kernel's entry point, and returns how many that is.
 */
size_t tracer_mark_kernel(struct profile *profile, uint32_t *frames, size_t count);
