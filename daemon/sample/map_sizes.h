/* Measures the memory of BPF maps, and fits the triggers' maps to their share of max_memory. */
#pragma once

#include <stddef.h>

struct bpf_object;

/* Before loading, shrinks the object's hash maps to fit 1/`triggers` of SHARE_TRIGGER_MAPS. */
void map_sizes_fit(struct bpf_object *object, size_t triggers);
/* What the kernel charges for all maps that this process has open, other than rings. */
size_t map_sizes_total(void);
