#include "collector/recorder/growth.h"

#include "model/budget.h"
#include "profile/downsample.h"
#include "profile/growth_rows.h"
#include "profile/merge.h"

#define SHORTEST_LIFE SECOND
#define FEWEST_TO_COMPACT 256

void growth_clear(struct growth *growth)
{
	free(growth->fresh.items);
	free(growth->settled.items);
	profile_destroy(growth->dictionary);
	*growth = (struct growth){0};
}

static struct fate fate_of(const struct collector *collector, const struct sampled_page *page)
{
	return sampler_fate(collector->sampler, STREAM_GROWTH, page->id, false);
}

/* Whether the page was released too soon to get a row. Its id is roughly the time of its sample. */
static bool was_passing(const struct sampled_page *page, struct fate fate)
{
	return !page->is_stored && fate.kind == FATE_RELEASED &&
	       fate.time < (int64_t)page->id + SHORTEST_LIFE;
}

void growth_settle(struct collector *collector)
{
	struct growth *growth = &collector->recorder.growth;

	if (!growth->fresh.count)
		return;
	growth->dictionary = growth->dictionary ?: profile_create(PROFILE_RSS);

	AUTO_COPIER struct copier copier =
		copier_between(growth->dictionary, collector->stacks.profile);
	for (struct sampled_page *page = growth->fresh.items;
	     page < growth->fresh.items + growth->fresh.count; page++) {
		if (was_passing(page, fate_of(collector, page)))
			continue;
		bool is_full = profile_memory(growth->dictionary) >=
		               budget_limit(SHARE_HELD_STACKS, 4 * MIB);
		page->row =
			copier_translate_row(&copier, page->row,
		                             is_full ? profile_over_budget_stack(growth->dictionary)
		                                     : copier_stack(&copier, page->row.stack));
		VECTOR_PUSH(growth->settled, *page);
	}
	growth->fresh.count = 0;
}

static void compact(struct growth *growth)
{
	AUTO(profile_destroy) struct profile *old = growth->dictionary;

	growth->dictionary = profile_create(PROFILE_RSS);
	growth->dropped = 0;
	AUTO_COPIER struct copier copier = copier_between(growth->dictionary, old);
	for (struct sampled_page *page = growth->settled.items;
	     page < growth->settled.items + growth->settled.count; page++)
		page->row = copier_translate_row(&copier, page->row,
		                                 copier_stack(&copier, page->row.stack));
}

static void store(struct collector *collector, struct copier *copier, struct row row)
{
	VECTOR_PUSH(collector->streams.all[STREAM_GROWTH].rows,
	            copier_translate_row(copier, row, copier_stack(copier, row.stack)));
}

void growth_report(struct collector *collector, bool all)
{
	struct growth *growth = &collector->recorder.growth;
	int64_t now = monotonic_now();
	size_t kept = 0;

	growth_settle(collector);
	if (!growth->settled.count)
		return;

	AUTO_COPIER struct copier copier =
		copier_between(collector->stacks.profile, growth->dictionary);
	for (struct sampled_page *page = growth->settled.items;
	     page < growth->settled.items + growth->settled.count; page++) {
		struct fate fate = fate_of(collector, page);
		if (was_passing(page, fate))
			continue;
		if (!page->is_stored &&
		    (all || fate.kind != FATE_LIVE || now >= (int64_t)page->id + SHORTEST_LIFE)) {
			store(collector, &copier, page->row);
			page->is_stored = true;
		}
		if (fate.kind == FATE_LIVE)
			growth->settled.items[kept++] = *page;
		else if (fate.kind != FATE_KEPT)
			store(collector, &copier,
			      release_row(page->row,
			                  streams_wall_time(&collector->streams, fate.time ?: now),
			                  fate.kind == FATE_EXITED));
	}
	growth->dropped += growth->settled.count - kept;
	growth->settled.count = kept;
	if (growth->dropped > MAX(kept, FEWEST_TO_COMPACT))
		compact(growth);
}
