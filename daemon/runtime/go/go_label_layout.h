/* Where Go keeps a goroutine's labels. This compiles for BPF and for the collector. */
#pragma once

#include "model/label_source.h"

/* Indexes into `label_source.own`. The first four entries are offsets in Go's struct g or m. */
enum {
	GO_G_M,
	GO_M_CURG,
	GO_G_LABELS,
	GO_G_SCHED,
	GO_KEEPS_MAP
};

#define GO_MOST_PAIRS 32

/* Go's map header. While the map grows, some entries are in half as many `old_buckets`. */
struct go_map {
	__u64 count;
	__u8 flags, bucket_bits;
	__u64 buckets, old_buckets;
};

/* A bucket has a byte of each key's hash, the keys, the values, and an overflow pointer. */
#define GO_BUCKET_SLOTS 8
#define GO_BUCKET_KEY(bucket, slot) ((bucket) + 8 + 16 * (slot))
#define GO_BUCKET_SIZE (GO_BUCKET_KEY(0, 2 * GO_BUCKET_SLOTS) + 8)
#define GO_MOST_BUCKETS 4
#define GO_LOWEST_TOP_HASH 5 /* Below this a slot is empty, or has moved. */
