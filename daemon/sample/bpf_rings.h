/* The rings that the BPF programs write to: one for every few CPUs, and sized to the rate. */
#pragma once

#include "sample/bpf/shared.h"
#include "sample/rings.h"

#define CPUS_PER_RING 16

struct bpf_rings {
	struct rings *all;
	struct control *control;
	int holder_fd;
	struct ring *current[MOST_RINGS];
	size_t size; /* The target size of each ring. */
	uint32_t resized; /* How many rings have that size so far. */
	uint64_t pressure_seen;
	int64_t keep_size_until;
};

/* Gives its descriptor. */
int ring_map_create(size_t size);

/* Borrows its arguments. `all` gets each ring, and frees it. */
int bpf_rings_init(struct bpf_rings *rings, struct rings *all, struct control *control,
                   int holder_fd);
/* Of a host's CPUs, how many share a ring. */
int bpf_rings_cpus(const struct bpf_rings *rings, int cpus);

/* Grows the rings to suit the sample rate of each, and further if samples have not fitted. */
void bpf_rings_grow(struct bpf_rings *rings, uint64_t samples_per_second);
/* The same, and shrinks them if they have been too large for a while. */
void bpf_rings_fit(struct bpf_rings *rings, uint64_t samples_per_second, int64_t now);
/*
 * Swaps one more ring. A swap blocks briefly, so the two functions above swap only the first ring,
 * and each drain calls this.
 */
void bpf_rings_resize_next(struct bpf_rings *rings);
