#include "collector/live_allocations.h"

#include "model/budget.h"
#include "profile/downsample.h"
#include "profile/merge.h"

#define FEWEST_TO_PRUNE 1024

void live_allocations_deinit(struct live_allocations *live)
{
	free(live->fresh.items);
	free(live->settled.items);
	profile_destroy(live->dictionary);
}

void live_allocations_add(struct live_allocations *live, uint64_t id, struct row row)
{
	if (!live->is_released)
		VECTOR_PUSH(live->fresh, (struct allocation_row){id, row});
}

struct destination {
	struct allocation_rows *rows;
	struct profile *dictionary;
	/* At this size of dictionary, further stacks become a marker. 0 is no limit. */
	size_t room;
};

static void copy_live(struct destination to, const struct allocation_rows *rows,
                      const struct profile *from, const struct sampler *sampler, int stream,
                      bool is_final)
{
	AUTO_COPIER struct copier copier = copier_between(to.dictionary, from);

	for (size_t i = 0; i < rows->count; i++) {
		struct allocation_row allocation = rows->items[i];
		if (sampler_fate(sampler, stream, allocation.id, is_final).kind == FATE_RELEASED)
			continue;
		bool is_full = to.room && profile_memory(to.dictionary) >= to.room;
		uint32_t stack = is_full ? profile_over_budget_stack(to.dictionary)
		                         : copier_stack(&copier, allocation.row.stack);
		allocation.row = copier_translate_row(&copier, allocation.row, stack);
		VECTOR_PUSH(*to.rows, allocation);
	}
}

static void prune(struct live_allocations *live, const struct sampler *sampler, int stream)
{
	struct live_allocations pruned = {.dictionary = profile_create(PROFILE_OTHER)};

	copy_live((struct destination){&pruned.settled, pruned.dictionary}, &live->settled,
	          live->dictionary, sampler, stream, false);
	pruned.prune_at = 2 * pruned.settled.count;
	live_allocations_deinit(live);
	*live = pruned;
}

void live_allocations_settle(struct live_allocations *live, const struct profile *from,
                             const struct sampler *sampler, int stream)
{
	if (live->fresh.count == 0)
		return;
	live->dictionary = live->dictionary ?: profile_create(PROFILE_OTHER);

	size_t room = budget_share(SHARE_HELD_STACKS);
	copy_live((struct destination){&live->settled, live->dictionary, room}, &live->fresh, from,
	          sampler, stream, false);
	live->fresh.count = 0;
	if (live->settled.count > MAX(live->prune_at, FEWEST_TO_PRUNE) ||
	    profile_memory(live->dictionary) >= room)
		prune(live, sampler, stream);
}

struct allocation_rows live_allocations_release(struct live_allocations *live, struct profile *to,
                                                const struct sampler *sampler, int stream)
{
	struct allocation_rows rows = {0};

	live_allocations_settle(live, to, sampler, stream);
	if (live->dictionary)
		copy_live((struct destination){&rows, to}, &live->settled, live->dictionary,
		          sampler, stream, true);
	live_allocations_deinit(live);
	*live = (struct live_allocations){.is_released = true};
	return rows;
}
