#include "sample/map_sizes.h"

#include <bpf/libbpf.h>

#include "base/file.h"
#include "base/intern.h"
#include "base/memory.h"
#include "base/text.h"
#include "model/budget.h"
#include "sample/bpf/counter_types.h"

/* The kernel's bucket, and its header on each entry. */
#define ENTRY_OVERHEAD 80

static size_t size_when_full(const struct bpf_map *map)
{
	if (bpf_map__type(map) != BPF_MAP_TYPE_HASH)
		return 0;
	return (size_t)bpf_map__max_entries(map) *
	       (ENTRY_OVERHEAD + bpf_map__key_size(map) + bpf_map__value_size(map));
}

void map_sizes_fit(struct bpf_object *object, size_t triggers)
{
	for (;;) {
		struct bpf_map *largest = NULL;
		struct bpf_map *map;
		size_t total = 0;

		bpf_object__for_each_map(map, object)
		{
			total += size_when_full(map);
			/* The counters' overflow map keeps the totals, so it never shrinks. */
			if (bpf_map__max_entries(map) > COUNTER_OVERFLOW_ENTRIES &&
			    size_when_full(map) > (largest ? size_when_full(largest) : 0))
				largest = map;
		}
		if (!largest || total <= budget_share(SHARE_TRIGGER_MAPS) / triggers ||
		    bpf_map__set_max_entries(largest, bpf_map__max_entries(largest) / 2) < 0)
			return;
	}
}

static uint64_t field_of(const char *text, const char *label)
{
	const char *line = strstr(text, label);

	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

/* A shared map has a descriptor in each trigger, so `seen` holds the map ids already counted. */
static size_t size_of_map(const char *descriptor, struct intern *seen)
{
	AUTO_BUFFER struct buffer buffer = {0};
	const char *text = read_text_file(&buffer, "/proc/self/fdinfo/%s", descriptor);

	if (!text)
		return 0;

	uint64_t id = field_of(text, "\nmap_id:");
	uint32_t known = seen->count;
	if (field_of(text, "\nmap_type:") == BPF_MAP_TYPE_RINGBUF ||
	    intern_add(seen, &id, sizeof(id)) != known)
		return 0;
	return field_of(text, "\nmemlock:");
}

size_t map_sizes_total(void)
{
	AUTO(closedir) DIR *descriptors = opendir("/proc/self/fd");
	AUTO_INTERN struct intern seen = {0};
	size_t total = 0;

	for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
		char target[32] = "";
		if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof(target) - 1) > 0 &&
		    text_equal(target, "anon_inode:bpf-map"))
			total += size_of_map(entry->d_name, &seen);
	}
	return total;
}
