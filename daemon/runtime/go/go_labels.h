/* The labels that pprof.Do gives a goroutine. go.bpf.h reads those of a running one. */
#pragma once

#include "binary/binary.h"
#include "runtime/go/go_label_layout.h"
#include "runtime/go/page_cache.h"

struct label_source go_label_source(struct binary *binary); /* Blocks. */
/* Appends a struct label_copy. `address` is the goroutine's pointer to its labels. */
void go_labels_copy(struct page_cache *memory, bool is_map, uint64_t address, struct buffer *out);
