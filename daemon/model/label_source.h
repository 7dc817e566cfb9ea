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
	__u16 own[5]; /* Defined by the native runtime. */
	__u16 module, is_musl;
	/*
	 * The TLS variable's offset: in the block of `module`, or if that is 0 from the thread
	 * pointer.
	 */
	__s32 local;
};

#define MOST_LABEL_BYTES 1024
#define LONGEST_LABEL_TEXT 255

/* The labels in a sample: OpenTelemetry's record, or length-prefixed keys and values. */
struct label_copy {
	__u8 kind;
	__u8 is_cut;
	__u8 bytes[];
};

/* OpenTelemetry's "thread context" record. Attributes follow: key index, length, text. */
struct thread_context {
	__u8 trace_id[16], span_id[8];
	__u8 is_valid, flags;
	__u16 attributes_size;
};

/*
 * The offset of the pointer to the dynamic thread vector (DTV), from the thread pointer. The macros
 * below give the offsets of the DTV's length and of a module's entry.
 */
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
