/* Reads another process's memory a page at a time, since Go keeps like objects side by side. */
#pragma once

#include "runtime/memory.h"

#define CACHED_PAGES 64
#define CACHED_PAGE_SIZE 4096

/* A zeroed cache is empty. */
struct page_cache {
	struct process_memory memory;
	uint64_t ends[CACHED_PAGES]; /* The end address of each cached page; 0 for an empty slot. */
	uint8_t pages[CACHED_PAGES][CACHED_PAGE_SIZE];
};

void page_cache_clear(struct page_cache *cache);
bool page_cache_read(struct page_cache *cache, uint64_t address, void *ret, size_t size);
uint64_t page_cache_word(struct page_cache *cache, uint64_t address); /* 0 if it is unreadable. */
