#include "export/batch.h"

#include <string.h>
#include <xxhash.h>

#include "export/exporter.h"
#include "report/service.h"
#include "store/admission.h"

void export_batch_deinit(struct export_batch *batch)
{
	free(batch->service);
	free(batch->container);
	free(batch->pod);
	buffer_deinit(&batch->body);
}

struct ranked_row {
	uint64_t service_hash, stack_hash;
	uint32_t service;
	struct row row;
};

/* From addresses and not from names, which may still change. */
static uint64_t hash_row(const struct profile *profile, const struct row *row)
{
	struct stack stack = profile_stack(profile, row->stack);
	uint64_t hash = profile_labels(profile, row->labels)->value[LABEL_PID];

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);
		const char *name = profile_string(profile, frame->address ? 0 : frame->name);
		hash = XXH3_64bits_withSeed(name, strlen(name), hash ^ frame->address);
	}
	return hash;
}

static int compare_ranks(const void *left_row, const void *right_row)
{
	const struct ranked_row *left = left_row;
	const struct ranked_row *right = right_row;

	return COMPARE(left->service_hash, right->service_hash)
	               ?: COMPARE(left->stack_hash, right->stack_hash);
}

static struct ranked_row *rank_rows(struct profile *profile)
{
	struct ranked_row *ranked = allocate(profile->rows.count, sizeof(*ranked));

	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row row = profile->rows.items[i];
		uint32_t service = profile_add_service(profile, row.labels);
		const char *name = profile_string(profile, service);
		ranked[i] = (struct ranked_row){XXH3_64bits(name, strlen(name)),
		                                hash_row(profile, &row), service, row};
	}
	sort_array(ranked, profile->rows.count, sizeof(*ranked), compare_ranks);
	return ranked;
}

/* The profile's rows are those of one service, and `range.first` is the number of the first. */
static struct export_batch encode(const struct exporter *exporter, const struct profile *profile,
                                  struct sample_range range)
{
	struct export_batch batch = {range};

	exporter->encode(profile, &batch);
	batch.body.data = reallocate(batch.body.data, batch.body.size, 1);
	batch.body.capacity = batch.body.size;
	batch.range.end = range.first;
	for (size_t i = 0; i < profile->rows.count; i++)
		batch.range.end += profile->rows.items[i].count;
	return batch;
}

static void cut_service(struct export_batches *batches, struct profile view, uint32_t service,
                        struct sample_range range)
{
	const uint32_t *labels = profile_labels(&view, view.rows.items[0].labels)->value;
	size_t at_once = batches->exporter->max_batch_rows;

	for (size_t left = view.rows.count; left > 0;) {
		view.rows.count = MIN(left, at_once);
		struct export_batch batch = encode(batches->exporter, &view, range);
		if (batch.plain_size > batches->max_size && batch.stacks > 1) {
			at_once = view.rows.count / 2;
			export_batch_deinit(&batch);
			continue;
		}
		batch.service = copy_text(profile_string(&view, service));
		batch.container = copy_text(profile_string(&view, labels[LABEL_CONTAINER]));
		batch.pod = copy_text(profile_string(&view, labels[LABEL_POD]));
		VECTOR_PUSH(*batches, batch);
		range.first = batch.range.end;
		view.rows.items += view.rows.count;
		left -= view.rows.count;
	}
}

static void cut_range(struct export_batches *batches, struct profile *profile,
                      struct sample_range range)
{
	AUTO_FREE struct ranked_row *ranked = rank_rows(profile);
	size_t count = profile->rows.count;
	int64_t number = 0;
	profile->rows.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct row row = ranked[i].row;
		struct span own = {number, number + (int64_t)row.count};
		struct span wanted = span_intersection(own, (struct span){range.first, range.end});
		number = own.end;
		if (!span_is_empty(wanted)) {
			row.weight *= (wanted.end - wanted.start) / row.count;
			row.count = wanted.end - wanted.start;
			profile_add_row(profile, row);
		}
		if (profile->rows.count > 0 &&
		    (i + 1 == count || ranked[i + 1].service != ranked[i].service)) {
			cut_service(batches, *profile, ranked[i].service, range);
			range.first = batches->items[batches->count - 1].range.end;
			profile->rows.count = 0;
		}
	}
}

void export_batches_add(struct export_batches *batches, struct history *history,
                        struct sample_range range)
{
	struct history_query query = {PROFILE_CPU, range.window, .run = range.run};
	struct profile *profile = NULL;

	memory_slot_take();
	/* Only a selector or keeping times can make a query fail. */
	if (admission_query(history, &query, &profile, &(struct error){0}) == 0)
		cut_range(batches, profile, range);
	profile_destroy(profile);
	memory_slot_release();
}
