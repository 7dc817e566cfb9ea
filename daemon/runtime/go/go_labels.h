/* The labels that pprof.Do gives a goroutine. BPF reads those of a running one: see bpf/labels.h.
 */
#pragma once

#include "binary/binary.h"
#include "model/label_source.h"
#include "runtime/go/page_cache.h"

struct label_source go_label_source(struct binary *binary); /* Blocks. */
/* Appends a struct label_copy, for the address that a goroutine has. */
void go_labels_copy(struct page_cache *memory, enum label_kind kind, uint64_t address,
                    struct buffer *out);
