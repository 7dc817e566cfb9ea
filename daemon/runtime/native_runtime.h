/*
 * A native runtime is compiled into its programs, so their ELF files are enough to name the frames.
 * But it keeps its own labels and heap. Each has a folder here and a line in ember/runtime_table.h.
 * They are listed apart from other runtimes, since one program may contain both kinds.
 */
#pragma once

#include "binary/binary.h"
#include "ember/runtime_table.h"
#include "model/label_source.h"
#include "model/uprobe.h"
#include "profile/profile.h"

/* Its BPF half defines NAME_copy_labels: see sample/bpf/label_reading.h. */
struct native_runtime {
	struct label_source (*find_labels)(struct binary *binary); /* Blocks. */
	span_heap_finder *find_heap;
	heap_records_reader *read_heap_records;
	bool (*is_own_function)(const char *name);
};

#define DECLARE_NATIVE_RUNTIME(name) extern const struct native_runtime name##_native_runtime;
NATIVE_RUNTIMES(DECLARE_NATIVE_RUNTIME)

/* Each of these asks every native runtime in turn. */
struct label_source native_find_labels(struct binary *binary);
span_heap_finder native_find_heap;
heap_records_reader native_heap_records;
/* The stack's depth without the runtime's own frames at the leaf, as in the runtime's profiles. */
size_t native_frames_before_allocator(const struct profile *profile, struct stack stack);
