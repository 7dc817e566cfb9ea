#include "store/backlog.h"

#include <string.h>

#include "profile/encoding.h"
#include "profile/merge.h"
#include "profile/range.h"

static struct batch *batch_around(struct profile *profile)
{
	struct batch *batch = NEW(struct batch);

	batch->references = 1;
	batch->profile = profile;
	batch->type = profile->info.type;
	batch->size = profile_memory(profile);
	if (profile->covered.count > 0)
		batch->span = (struct span){profile->covered.items[0].start,
		                            profile->covered.items[profile->covered.count - 1].end};
	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		int64_t time = row->time - row->time % MILLISECOND;
		batch->span.start = batch->span.end ? MIN(batch->span.start, time) : time;
		batch->span.end = MAX(batch->span.end, row->time + 1);
		batch->samples += profile_types[batch->type].keeps_rows ? 1 : row->count;
	}
	return batch;
}

struct batch *batch_of_samples(const struct profile *profile)
{
	struct origins origins;
	struct batch *batch = batch_around(excerpt_of(profile, &origins));

	batch->origins = origins;
	batch->size += (origins.frames.capacity + origins.stacks.capacity) * sizeof(uint32_t);
	return batch;
}

struct batch *batch_of_names(const struct profile *names)
{
	struct profile *copy = profile_create(PROFILE_OTHER);
	AUTO_COPIER struct copier copier = copier_between(copy, names);

	for (uint32_t id = 1; id < names->frames.count; id++)
		copier_frame(&copier, id);

	struct batch *batch = batch_around(copy);
	batch->is_names = true;
	batch->span = names->info.asked;
	return batch;
}

static void batch_release(struct batch *batch)
{
	if (atomic_fetch_sub(&batch->references, 1) > 1)
		return;
	profile_destroy(batch->profile);
	origins_deinit(&batch->origins);
	buffer_deinit(&batch->packed);
	free(batch);
}

const struct profile *batch_open(const struct batch *batch, struct profile **owned)
{
	struct error error;

	if (batch->profile)
		return batch->profile;
	if (profile_decode(batch->packed.data, batch->packed.size, owned, &error) < 0)
		*owned = profile_create(batch->type);
	return *owned;
}

void backlog_deinit(struct backlog *backlog)
{
	backlog_remove(backlog, 0, backlog->count);
	free(backlog->items);
}

void backlog_push(struct backlog *backlog, struct batch *batch)
{
	VECTOR_PUSH(*backlog, batch);
	backlog->size += batch->size;
	backlog->unpacked_size += batch->profile ? batch->size : 0;
}

void backlog_remove(struct backlog *backlog, size_t first, size_t count)
{
	if (count == 0)
		return;
	for (size_t i = first; i < first + count; i++) {
		struct batch *batch = backlog->items[i];
		backlog->size -= batch->size;
		backlog->unpacked_size -= batch->profile ? batch->size : 0;
		batch_release(batch);
	}
	backlog->count -= count;
	memmove(&backlog->items[first], &backlog->items[first + count],
	        (backlog->count - first) * sizeof(*backlog->items));
}

void backlog_remove_saved(struct backlog *backlog, uint64_t last_saved)
{
	size_t count = 0;

	while (count < backlog->count && batch_is_saved(backlog->items[count], last_saved))
		count++;
	backlog_remove(backlog, 0, count);
}

static void push_shared(struct backlog *backlog, struct batch *batch)
{
	batch->references++;
	backlog_push(backlog, batch);
}

struct backlog backlog_share(const struct backlog *backlog, size_t first, size_t size)
{
	struct backlog shared = {0};

	for (size_t i = first; i < backlog->count; i++) {
		if (i > first && shared.size >= size &&
		    backlog->items[i]->serial != backlog->items[i - 1]->serial)
			break;
		push_shared(&shared, backlog->items[i]);
	}
	return shared;
}

size_t backlog_first_unpacked(const struct backlog *backlog)
{
	size_t first = 0;

	while (first < backlog->count && !backlog->items[first]->profile)
		first++;
	return first;
}

static struct batch *pack(const struct batch *model, const struct profile *profile, uint64_t serial)
{
	struct batch *batch = NEW(struct batch);

	*batch = (struct batch){.references = 1,
	                        .serial = serial,
	                        .is_names = model->is_names,
	                        .run = model->run,
	                        .type = model->type,
	                        .span = model->span,
	                        .samples = model->samples};
	profile_encode(profile, &batch->packed);
	batch->packed.data = reallocate(batch->packed.data, batch->packed.size, 1);
	batch->size = batch->packed.capacity = batch->packed.size;
	return batch;
}

static bool can_merge(const struct batch *left, const struct batch *right)
{
	return !right->is_names && left->type == right->type && left->run == right->run &&
	       left->profile->info.period == right->profile->info.period;
}

struct backlog backlog_pack(const struct backlog *unpacked)
{
	AUTO_FREE bool *is_done = allocate(unpacked->count, sizeof(bool));
	uint64_t serial = unpacked->items[unpacked->count - 1]->serial;
	struct backlog packed = {0};
	struct error error;

	for (size_t i = 0; i < unpacked->count; i++) {
		const struct batch *first = unpacked->items[i];
		if (is_done[i] || first->is_names)
			continue;
		struct profile *merged = profile_create_like(first->profile);
		for (size_t other = i; other < unpacked->count; other++)
			if (can_merge(first, unpacked->items[other]))
				is_done[other] = !profile_merge(
					merged, unpacked->items[other]->profile, &error);
		struct batch *whole = batch_around(merged);
		whole->run = first->run;
		backlog_push(&packed, pack(whole, merged, serial));
		batch_release(whole);
	}
	/* Names go last, since they must follow the samples that they name. */
	for (size_t i = 0; i < unpacked->count; i++)
		if (unpacked->items[i]->is_names)
			backlog_push(&packed,
			             pack(unpacked->items[i], unpacked->items[i]->profile, serial));
	return packed;
}

void backlog_adopt_packed(struct backlog *backlog, const struct backlog *packed)
{
	size_t first = backlog_first_unpacked(backlog);
	AUTO_BACKLOG struct backlog newer = backlog_share(backlog, first, SIZE_MAX);

	backlog_remove_saved(&newer, packed->items[0]->serial);
	backlog_remove(backlog, first, backlog->count - first);
	for (size_t i = 0; i < packed->count; i++)
		push_shared(backlog, packed->items[i]);
	for (size_t i = 0; i < newer.count; i++)
		push_shared(backlog, newer.items[i]);
}
