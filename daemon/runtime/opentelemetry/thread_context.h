/* The record in which an OpenTelemetry SDK keeps each thread's trace ids. These block. */
#pragma once

#include "base/buffer.h"
#include "model/label_source.h"
#include "runtime/memory.h"

/* The source's `kind` is 0 if no mapped file refers to the thread-local variable. */
struct label_source thread_context_find(uint32_t pid);
/* For a sleeping thread. Appends a struct label_copy, or nothing if it has no valid record. */
void thread_context_copy(const struct process_memory *memory, const struct label_source *source,
                         uint64_t thread_pointer, struct buffer *out);
