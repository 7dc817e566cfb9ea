#include "collector/stretches.h"

/* Stretches are cut at these, so that a lookup has few to go through. */
#define PAGE_SIZE 4096

void stretches_deinit(struct stretches *stretches)
{
	intern_deinit(&stretches->pages);
	free(stretches->latest.items);
	free(stretches->all.items);
	*stretches = (struct stretches){0};
}

size_t stretches_memory(const struct stretches *stretches)
{
	return intern_memory(&stretches->pages) + stretches->latest.capacity * sizeof(uint32_t) +
	       stretches->all.capacity * sizeof(struct stretch);
}

static struct site_key page_of(struct site_key key)
{
	key.place /= PAGE_SIZE;
	return key;
}

void stretches_add(struct stretches *stretches, const struct site *site, uint64_t before,
                   uint64_t after)
{
	struct site_key key = page_of(site->key);
	uint32_t page = intern_add(&stretches->pages, &key, sizeof(key));
	uint64_t at = site->key.place % PAGE_SIZE;

	if (page == stretches->latest.count)
		VECTOR_PUSH(stretches->latest, 0);
	struct stretch stretch = {
		.earlier = stretches->latest.items[page],
		.rule = site->rule,
		.frame = site->frame,
		.start = at - MIN(at, before),
		.end = at + MIN(PAGE_SIZE - at, after),
		.found_at = at,
		.role = site->role,
	};
	VECTOR_PUSH(stretches->all, stretch);
	stretches->latest.items[page] = stretches->all.count;
}

const struct stretch *stretches_find(const struct stretches *stretches, struct site_key key,
                                     int *ret_distance)
{
	int at = key.place % PAGE_SIZE;

	key = page_of(key);
	uint32_t page = intern_find(&stretches->pages, &key, sizeof(key));
	for (uint32_t number = page == INTERN_ABSENT ? 0 : stretches->latest.items[page]; number;) {
		const struct stretch *stretch = &stretches->all.items[number - 1];
		if (at >= stretch->start && at < stretch->end) {
			*ret_distance = at - stretch->found_at;
			return stretch;
		}
		number = stretch->earlier;
	}
	return NULL;
}
