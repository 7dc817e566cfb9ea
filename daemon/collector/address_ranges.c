#include "collector/address_ranges.h"

/* Ranges are cut at page boundaries, so that a lookup has few to go through. */
#define PAGE_SIZE 4096

void address_ranges_deinit(struct address_ranges *ranges)
{
	intern_deinit(&ranges->pages);
	free(ranges->latest.items);
	free(ranges->all.items);
	*ranges = (struct address_ranges){0};
}

size_t address_ranges_memory(const struct address_ranges *ranges)
{
	return intern_memory(&ranges->pages) + ranges->latest.capacity * sizeof(uint32_t) +
	       ranges->all.capacity * sizeof(struct address_range);
}

static struct address_key page_of(struct address_key key)
{
	key.place /= PAGE_SIZE;
	return key;
}

void address_ranges_add(struct address_ranges *ranges, const struct cached_address *cached,
                        uint64_t before, uint64_t after)
{
	struct address_key key = page_of(cached->key);
	uint32_t page = intern_add(&ranges->pages, &key, sizeof(key));
	uint64_t at = cached->key.place % PAGE_SIZE;

	if (page == ranges->latest.count)
		VECTOR_PUSH(ranges->latest, 0);
	struct address_range range = {
		.earlier = ranges->latest.items[page],
		.rule = cached->rule,
		.frame = cached->frame,
		.start = at - MIN(at, before),
		.end = at + MIN(PAGE_SIZE - at, after),
		.found_at = at,
		.code = cached->code,
	};
	VECTOR_PUSH(ranges->all, range);
	ranges->latest.items[page] = ranges->all.count;
}

const struct address_range *address_ranges_find(const struct address_ranges *ranges,
                                                struct address_key key, int *ret_distance)
{
	int at = key.place % PAGE_SIZE;

	key = page_of(key);
	uint32_t page = intern_find(&ranges->pages, &key, sizeof(key));
	for (uint32_t number = page == INTERN_ABSENT ? 0 : ranges->latest.items[page]; number;) {
		const struct address_range *range = &ranges->all.items[number - 1];
		if (at >= range->start && at < range->end) {
			*ret_distance = at - range->found_at;
			return range;
		}
		number = range->earlier;
	}
	return NULL;
}
