/* What the BPF maps take, and how the triggers' keep to their share of max_memory. */
#pragma once

#include <stddef.h>

struct bpf_object;

/* Before loading, shrinks its hash maps to an equal part of what `triggers` objects share. */
void map_sizes_fit(struct bpf_object *object, size_t triggers);
/* What the kernel charges for all maps that this process has open, other than rings. */
size_t map_sizes_total(void);
