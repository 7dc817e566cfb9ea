/*
 * Go, as a native runtime. Its frames come from the table in its file; this folder reads what only
 * its memory holds: labels, goroutines and heap records.
 */
#include "base/text.h"
#include "binary/go/go_runtime.h"
#include "model/probe_action.h"
#include "runtime/go/go_labels.h"
#include "runtime/go/heap_records.h"
#include "runtime/native_runtime.h"

static bool find_heap(struct binary *binary, struct span_heap *ret)
{
	static const uint16_t arguments[] = {GO_ARGUMENT_OFFSETS};
	struct go_runtime go;

	if (!binary_go_runtime(binary, &go) || !go.mspan.allocCountBeforeCache || !go.total_alloc.v)
		return false;
	*ret = (struct span_heap){
		{go.mcache.alloc, go.mspan.allocCount, go.mspan.allocCountBeforeCache,
	         go.mspan.elemsize, arguments[0] / 8, arguments[1] / 8},
		.total_bytes = go.total_alloc,
		.refill = binary_go_body(binary, "runtime.(*mcache).refill"),
		.large = binary_go_body(binary, "runtime.(*mcache).allocLarge"),
	};
	return true;
}

static bool is_own_function(const char *name)
{
	return STARTS_WITH_ANY(name, "runtime.", "internal/runtime/");
}

const struct native_runtime go_native_runtime = {go_label_source, find_heap, go_heap_records,
                                                 is_own_function};
