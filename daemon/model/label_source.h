/* Where a program keeps the labels of its threads. This compiles for BPF and for the collector. */
#pragma once

#include <linux/types.h>

#include "ember/runtime_table.h"

#define NATIVE_LABELS(name) LABELS_##name,

enum label_kind {
	LABELS_NONE,
	LABELS_OPENTELEMETRY,
	NATIVE_RUNTIMES(NATIVE_LABELS)
};

struct label_source {
	__u16 kind;
	__u16 own[5]; /* A native runtime's. */
	__u16 module, is_musl;
	__s32 local; /* The thread-local variable: from the thread pointer, or in the module's
	                block. */
};

#define MOST_LABEL_BYTES 1024
#define LONGEST_LABEL_TEXT 255

/* What a sample carries: OpenTelemetry's record, or pairs of texts, each after its length. */
struct label_copy {
	__u8 kind;
	__u8 is_cut;
	__u8 bytes[];
};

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
