/* The memory that the programs share with the collector. */
#pragma once

#include "sample/bpf/task.h"

#define PAGE 4096

#define DEFINE_MAP(name, kind, flags, entries, key_type, value_type) \
	struct {                                                     \
		__uint(type, BPF_MAP_TYPE_##kind);                   \
		__uint(map_flags, flags);                            \
		__uint(max_entries, entries);                        \
		__type(key, key_type);                               \
		__type(value, value_type);                           \
	} name SEC(".maps")

DEFINE_MAP(control_map, ARRAY, BPF_F_MMAPABLE, 1, __u32, struct control);

static __always_inline void *only_entry(void *map)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}
