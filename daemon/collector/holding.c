#include "collector/holding.h"

#include "model/budget.h"
#include "profile/merge.h"

#define FEWEST_TO_PRUNE 1024

void holding_deinit(struct holding *holding)
{
	free(holding->fresh.items);
	free(holding->settled.items);
	profile_destroy(holding->dictionary);
}

void holding_add(struct holding *holding, uint64_t ticket, struct row row)
{
	if (!holding->is_released)
		VECTOR_PUSH(holding->fresh, (struct held_row){ticket, row});
}

struct shelf {
	struct held_rows *rows;
	struct profile *dictionary;
	size_t room; /* Once the dictionary has this size, further stacks are given up. 0 is no
	                limit. */
};

static uint32_t copy_stack(struct shelf to, struct copier *copier, uint32_t stack)
{
	if (!to.room || profile_memory(to.dictionary) < to.room)
		return copier_stack(copier, stack);

	uint32_t marker = profile_add_marker(to.dictionary, GAP_OVER_BUDGET);
	return profile_add_stack(to.dictionary, &marker, 1);
}

static void copy_honoured(struct shelf to, const struct held_rows *rows, const struct profile *from,
                          const struct sampler *sampler, int stream, bool is_final)
{
	AUTO_COPIER struct copier copier = copier_between(to.dictionary, from);

	for (size_t i = 0; i < rows->count; i++) {
		struct held_row held = rows->items[i];
		if (!sampler_is_live(sampler, stream, held.ticket, is_final))
			continue;
		held.row.stack = copy_stack(to, &copier, held.row.stack);
		held.row.labels = copier_labels(&copier, held.row.labels);
		VECTOR_PUSH(*to.rows, held);
	}
}

static void prune(struct holding *holding, const struct sampler *sampler, int stream)
{
	struct holding pruned = {.dictionary = profile_create(PROFILE_OTHER)};

	copy_honoured((struct shelf){&pruned.settled, pruned.dictionary}, &holding->settled,
	              holding->dictionary, sampler, stream, false);
	pruned.prune_at = 2 * pruned.settled.count;
	holding_deinit(holding);
	*holding = pruned;
}

void holding_settle(struct holding *holding, const struct profile *from,
                    const struct sampler *sampler, int stream)
{
	if (holding->fresh.count == 0)
		return;
	holding->dictionary = holding->dictionary ?: profile_create(PROFILE_OTHER);

	size_t room = budget_share(SHARE_HELD_STACKS);
	copy_honoured((struct shelf){&holding->settled, holding->dictionary, room}, &holding->fresh,
	              from, sampler, stream, false);
	holding->fresh.count = 0;
	if (holding->settled.count > MAX(holding->prune_at, FEWEST_TO_PRUNE) ||
	    profile_memory(holding->dictionary) >= room)
		prune(holding, sampler, stream);
}

struct held_rows holding_release(struct holding *holding, struct profile *to,
                                 const struct sampler *sampler, int stream)
{
	struct held_rows rows = {0};

	holding_settle(holding, to, sampler, stream);
	if (holding->dictionary)
		copy_honoured((struct shelf){&rows, to}, &holding->settled, holding->dictionary,
		              sampler, stream, true);
	holding_deinit(holding);
	*holding = (struct holding){.is_released = true};
	return rows;
}
