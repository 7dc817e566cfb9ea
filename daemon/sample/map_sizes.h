/* Keeps the triggers' tables to their share of max_memory. */
#pragma once

struct bpf_object;

/* Before the object is loaded. What a smaller table cannot hold is counted as a full one's is. */
void map_sizes_fit(struct bpf_object *object);
