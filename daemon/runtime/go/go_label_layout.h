/* Where Go keeps a goroutine's labels. This compiles for BPF and for the collector. */
#pragma once

#include "model/label_source.h"

/* In a label source's `own`. The first four are offsets in a g or an m. */
enum {
	GO_G_M,
	GO_M_CURG,
	GO_G_LABELS,
	GO_G_SCHED,
	GO_KEEPS_MAP
};

#define GO_MOST_PAIRS 32

/* While it grows, some of its entries are in half as many old buckets. */
struct go_map {
	__u64 count;
	__u8 flags, bucket_bits;
	__u64 buckets, old_buckets;
};

/* A bucket has a byte of each key's hash, the keys, the values, and a further bucket. */
#define GO_BUCKET_SLOTS 8
#define GO_BUCKET_KEY(bucket, slot) ((bucket) + 8 + 16 * (slot))
#define GO_BUCKET_SIZE (GO_BUCKET_KEY(0, 2 * GO_BUCKET_SLOTS) + 8)
#define GO_MOST_BUCKETS 4
#define GO_LOWEST_TOP_HASH 5 /* Below this a slot is empty, or has moved. */
