/* What the BPF maps take, and how the triggers' keep to their share of max_memory. */
#pragma once

#include <stddef.h>

struct bpf_object;

/* Before the object is loaded. What a smaller table cannot hold is counted as a full one's is. */
void map_sizes_fit(struct bpf_object *object);
/* What the kernel charges for all maps that this process has open, other than rings. */
size_t map_sizes_total(void);
