/* Where a program keeps the labels of its threads. This compiles for BPF and for the collector. */
#pragma once

#include <linux/types.h>

enum label_kind {
	LABELS_NONE,
	LABELS_GO_MAP, /* Before Go 1.24. */
	LABELS_GO_LIST,
	LABELS_OPENTELEMETRY,
};

struct label_source {
	__u16 kind;
	__u16 m, curg, labels, sched; /* Offsets in Go's g and m. */
	__u16 module, is_musl;
	__s32 local; /* The thread-local variable: from the thread pointer, or in the module's
	                block. */
};

#define MOST_LABEL_BYTES 1024
#define LONGEST_LABEL_TEXT 255

/* What a sample carries. Go's are pairs of texts, each after its length; OpenTelemetry's a record.
 */
struct label_copy {
	__u8 kind;
	__u8 is_cut;
	__u8 bytes[];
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

/* As OpenTelemetry's "thread context" has it. Attributes follow: a key's index, a length, a text.
 */
struct thread_context {
	__u8 trace_id[16], span_id[8];
	__u8 is_valid, flags;
	__u16 attributes_size;
};

/* The dynamic thread vector, from the thread pointer, and then its length and a module's entry. */
static inline __attribute__((unused)) __s64 vector_place(const struct label_source *source)
{
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
	return source->is_musl ? -8 : 0;
#else
	return 8;
#endif
}

#define VECTOR_LENGTH_PLACE(source) ((source)->is_musl ? 0 : -16)
#define VECTOR_ENTRY_PLACE(source) ((source)->module * ((source)->is_musl ? 8UL : 16UL))
