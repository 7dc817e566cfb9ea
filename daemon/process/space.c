#include "process/space.h"

#include "model/budget.h"
#include "process/moved_code.h"

/* Twice the kernel's default limit: munmap leaves no record, so dead mappings linger. */
#define MAX_MAPPINGS 131072
#define MAX_TOTAL_MAPPINGS 400000
/* A copy of a space that is smaller than this is never refused. */
#define FEW_MAPPINGS 256

/* Includes the spaces that only a waiting sample or an ended process still holds. */
static _Atomic size_t mappings_in_all;

size_t space_most_mappings(void)
{
	return MIN(budget_share(SHARE_MAPPINGS) / sizeof(struct mapping), MAX_TOTAL_MAPPINGS);
}

struct space *space_create(int64_t known_at)
{
	struct space *space = NEW(struct space);

	space->references = 1;
	space->known_at = known_at;
	return space;
}

struct space *space_share(struct space *space)
{
	space->references++;
	return space;
}

static void count_references(const struct mapping *mappings, size_t count, int change)
{
	for (size_t i = 0; i < count; i++) {
		if (mappings[i].file)
			mappings[i].file->references += change;
		if (change < 0)
			moved_code_release(mappings[i].moved);
		else if (mappings[i].moved)
			mappings[i].moved->references++;
	}
}

void space_release(struct space *space)
{
	if (!space || --space->references > 0)
		return;
	count_references(space->mappings.items, space->mappings.count, -1);
	mappings_in_all -= space->mappings.count;
	free(space->mappings.items);
	free(space);
}

/* Limits copies: a large process may have thousands of children, and each that maps needs one. */
static bool may_copy(const struct space *space)
{
	size_t count = space->mappings.count;

	return count < FEW_MAPPINGS ||
	       (count < MAX_MAPPINGS && mappings_in_all + count <= space_most_mappings());
}

static struct space *unshare_space(struct space *shared)
{
	if (shared->references == 1 && shared->mappings.count < MAX_MAPPINGS)
		return shared;

	/* A space too large to copy starts empty, and is read from /proc when next needed. */
	bool keep = may_copy(shared);
	struct space *space = space_create(keep ? shared->known_at : 0);
	for (size_t i = 0; keep && i < shared->mappings.count; i++)
		VECTOR_PUSH(space->mappings, shared->mappings.items[i]);
	count_references(space->mappings.items, space->mappings.count, 1);
	mappings_in_all += space->mappings.count;
	space_release(shared);
	return space;
}

/* The index of the highest mapping that starts at or below `at`. */
static size_t first_from(const struct space *space, uint64_t at)
{
	return PARTITION_POINT(space->mappings.count, i, space->mappings.items[i].start.v > at);
}

const struct mapping *space_overlapping(const struct space *space, const struct mapping *range,
                                        size_t *ret_count)
{
	size_t first = first_from(space, range->end.v - 1);
	size_t after = first;

	while (range->start.v < range->end.v && after < space->mappings.count &&
	       space->mappings.items[after].end.v > range->start.v)
		after++;
	*ret_count = after - first;
	return space->mappings.items ? space->mappings.items + first : NULL;
}

void space_map(struct space **shared, struct mapping mapping)
{
	if (mapping.end.v <= mapping.start.v)
		return;

	struct space *space = *shared = unshare_space(*shared);
	RESERVE(space->mappings.items, space->mappings.capacity, space->mappings.count + 2);
	struct mapping *items = space->mappings.items;
	size_t overlapped;
	size_t first = space_overlapping(space, &mapping, &overlapped) - items;
	size_t after = first + overlapped;

	struct mapping pieces[3];
	size_t count = 0;
	if (after > first && items[first].end.v > mapping.end.v) {
		pieces[count] = items[first];
		pieces[count].offset = mapping_offset(&items[first], mapping.end);
		pieces[count++].start = mapping.end;
	}
	pieces[count++] = mapping;
	if (after > first && items[after - 1].start.v < mapping.start.v) {
		pieces[count] = items[after - 1];
		pieces[count++].end = mapping.start;
	}

	count_references(pieces, count, 1);
	count_references(&items[first], after - first, -1);
	size_t tail = space->mappings.count - after;
	memmove(&items[first + count], &items[after], tail * sizeof(*items));
	memcpy(&items[first], pieces, count * sizeof(*items));
	mappings_in_all += count - (after - first);
	space->mappings.count = first + count + tail;
}

const struct mapping *space_find(const struct space *space, struct proc_addr at)
{
	size_t index = first_from(space, at.v);

	if (index == space->mappings.count || at.v >= space->mappings.items[index].end.v)
		return NULL;
	return &space->mappings.items[index];
}
