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
	size_t size; /* What each is to have. */
	uint32_t resized; /* So many have been given it. */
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

/* Grows them to suit the rate into each, and beyond that if they have been too small. */
void bpf_rings_grow(struct bpf_rings *rings, uint64_t samples_per_second);
/* The same, and shrinks them if they have been too large for a while. */
void bpf_rings_fit(struct bpf_rings *rings, uint64_t samples_per_second, int64_t now);
/* A swap blocks briefly, so the two above make only the first, and each drain one more. */
void bpf_rings_resize_next(struct bpf_rings *rings);
