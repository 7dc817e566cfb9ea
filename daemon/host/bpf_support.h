/* Why BPF programs do not load here, found by loading tiny ones. */
#pragma once

#include "base/error.h"

/* 0 if nothing about this kernel or these rights keeps the bpf sampler from loading. */
int bpf_support_check(struct error *error);

/*
 * Explains the -errno of a program that did not load, and returns it. `needs` is what that program
 * takes beyond what the sampler does, as in "Linux 6.1 or later", or NULL.
 */
int bpf_explain_failure(int status, const char *needs, struct error *error);
