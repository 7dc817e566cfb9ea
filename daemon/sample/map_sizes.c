#include "sample/map_sizes.h"

#include <bpf/libbpf.h>

#include "base/budget.h"
#include "base/memory.h"
#include "sample/bpf/ledger_types.h"

/* How many triggers can be loaded at once. */
#define TRIGGER_KINDS 6
/* The kernel's bucket, and its head on each entry. */
#define ENTRY_OVERHEAD 80

static size_t size_when_full(const struct bpf_map *map)
{
	if (bpf_map__type(map) != BPF_MAP_TYPE_HASH)
		return 0;
	return (size_t)bpf_map__max_entries(map) *
	       (ENTRY_OVERHEAD + bpf_map__key_size(map) + bpf_map__value_size(map));
}

void map_sizes_fit(struct bpf_object *object)
{
	for (;;) {
		struct bpf_map *largest = NULL;
		struct bpf_map *map;
		size_t total = 0;

		bpf_object__for_each_map(map, object)
		{
			total += size_when_full(map);
			/* A ledger's overflow must stay whole, since it is what keeps the totals.
			 */
			if (bpf_map__max_entries(map) > LEDGER_OVERFLOW_ENTRIES &&
			    size_when_full(map) > (largest ? size_when_full(largest) : 0))
				largest = map;
		}
		if (!largest || total <= budget_share(SHARE_TRIGGER_MAPS) / TRIGGER_KINDS ||
		    bpf_map__set_max_entries(largest, bpf_map__max_entries(largest) / 2) < 0)
			return;
	}
}
