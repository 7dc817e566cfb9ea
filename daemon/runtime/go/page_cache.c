#include "runtime/go/page_cache.h"

#include "base/memory.h"

void page_cache_clear(struct page_cache *cache)
{
	memset(cache->ends, 0, sizeof(cache->ends));
}

bool page_cache_read(struct page_cache *cache, uint64_t address, void *ret, size_t size)
{
	for (size_t part; size > 0; address += part, size -= part) {
		size_t offset = address % CACHED_PAGE_SIZE;
		size_t slot = address / CACHED_PAGE_SIZE % CACHED_PAGES;
		uint64_t end = address - offset + CACHED_PAGE_SIZE;
		if (cache->ends[slot] != end || !end) {
			cache->ends[slot] = 0;
			if (!memory_read(&cache->memory, address - offset, cache->pages[slot],
			                 CACHED_PAGE_SIZE))
				return false;
			cache->ends[slot] = end;
		}
		part = MIN(size, CACHED_PAGE_SIZE - offset);
		ret = mempcpy(ret, cache->pages[slot] + offset, part);
	}
	return true;
}

uint64_t page_cache_word(struct page_cache *cache, uint64_t address)
{
	uint64_t word;

	return page_cache_read(cache, address, &word, sizeof(word)) ? word : 0;
}
