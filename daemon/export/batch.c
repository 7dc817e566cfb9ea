#include "export/batch.h"

#include <string.h>
#include <xxhash.h>

#include "base/cursor.h"
#include "export/exporter.h"
#include "profile/service.h"
#include "profile/waits.h"
#include "store/admission.h"

void export_batch_deinit(struct export_batch *batch)
{
	free(batch->service);
	free(batch->container);
	free(batch->pod);
	free(batch->namespace);
	buffer_deinit(&batch->body);
}

struct ranked_row {
	uint64_t service_hash, stack_hash;
	uint32_t service;
	struct row row;
};

static uint64_t hash_string(const struct profile *profile, uint32_t id, uint64_t seed)
{
	const char *text = profile_string(profile, id);

	return XXH3_64bits_withSeed(text, strlen(text), seed);
}

static uint64_t hash_labels(const struct profile *profile, const uint32_t *labels,
                            const enum label *chosen, size_t count, uint64_t hash)
{
	for (size_t i = 0; i < count; i++)
		if (labels[chosen[i]])
			hash = hash_string(profile, labels[chosen[i]], hash);
	return hash;
}

/* Hashes a frame's address where it has one, since a late name would change the rows' order. */
static uint64_t hash_row(const struct profile *profile, const struct row *row)
{
	static const enum label told_apart[] = {LABEL_STATE, LABEL_BLOCK, LABEL_CUSTOM};
	struct stack stack = profile_stack(profile, row->stack);
	const uint32_t *labels = profile_labels(profile, row->labels)->value;
	uint64_t hash = labels[LABEL_PID];

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);
		hash = hash_string(profile, frame->address ? 0 : frame->name,
		                   hash ^ frame->address);
	}
	hash = hash_labels(profile, labels, told_apart, ARRAY_LENGTH(told_apart), hash);

	const char *ids = profile_attributes(profile, row);
	return *ids ? XXH3_64bits_withSeed(ids, strlen(ids), hash) : hash;
}

static int compare_ranks(const void *left_row, const void *right_row)
{
	const struct ranked_row *left = left_row;
	const struct ranked_row *right = right_row;

	return COMPARE(left->service_hash, right->service_hash)
	               ?: COMPARE(left->stack_hash, right->stack_hash);
}

/* A service may have several containers, and a batch is of one. */
static uint64_t hash_container(const struct profile *profile, const uint32_t *labels)
{
	static const enum label told_apart[] = {LABEL_CONTAINER, LABEL_CONTAINER_NAME, LABEL_POD,
	                                        LABEL_POD_NAME, LABEL_WORKLOAD};

	return hash_labels(profile, labels, told_apart, ARRAY_LENGTH(told_apart), 0);
}

static struct ranked_row *rank_rows(struct profile *profile)
{
	struct ranked_row *ranked = allocate(profile->rows.count, sizeof(*ranked));

	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row row = profile->rows.items[i];
		uint32_t service =
			profile_add_string(profile, service_of(profile, row.labels).text);
		uint64_t seed = hash_container(profile, profile_labels(profile, row.labels)->value);
		ranked[i] = (struct ranked_row){hash_string(profile, service, seed),
		                                hash_row(profile, &row), service, row};
	}
	sort_array(ranked, profile->rows.count, sizeof(*ranked), compare_ranks);
	return ranked;
}

/* All samples of one service in a window, whether or not they were sent already. */
struct service_samples {
	uint32_t name;
	size_t place, peers; /* Its index among the window's services, and their count. */
	struct span numbers;
};

/*
 * Pyroscope 1.x treats profiles with the same series and millisecond as duplicates, and shows one.
 * So a batch's time is shifted by the offset of its first sample within the service. That offset
 * does not depend on how the other batches are cut.
 */
static struct span time_of(const struct service_samples *service, struct sample_range range)
{
	int64_t length = (range.window.end - range.window.start) / MILLISECOND;
	int64_t room = MAX(length - (int64_t)service->peers, 0);
	int64_t samples = service->numbers.end - service->numbers.start;
	/* Shift by service too, since a configured label can put all services in one series. */
	int64_t shift = service->place +
	                (range.first - service->numbers.start) * MIN(room, samples) / samples;

	shift = MIN(shift, MAX(length - 1, 0)) * MILLISECOND;
	return (struct span){range.window.start + shift, range.window.end + shift};
}

/* The view's rows are those of one service, and `batch.range.first` is the number of the first. */
static struct export_batch encode(const struct destination *destination, struct profile view,
                                  const struct service_samples *service, struct export_batch batch)
{
	batch.range.end = batch.range.first;
	for (size_t i = 0; i < view.rows.count; i++)
		batch.range.end += view.rows.items[i].count;
	view.info.asked = time_of(service, batch.range);
	view.covered.count = view.notes.count = 0;
	destination->exporter->encode(&view, destination, &batch);
	batch.body.data = reallocate(batch.body.data, batch.body.size, 1);
	batch.body.capacity = batch.body.size;

	/* Gzip ends with the size of what it holds. */
	struct cursor trailer = cursor_over(batch.body.data + batch.body.size - 4, 4);
	batch.plain_size = cursor_u32(&trailer);
	return batch;
}

static void cut_service(struct export_batches *batches, struct profile view,
                        const struct service_samples *service, struct export_batch next)
{
	size_t at_once = batches->destination->exporter->limits->max_batch_rows;

	next.range.first = MAX(next.range.first, service->numbers.start);
	for (size_t left = view.rows.count; left > 0;) {
		const uint32_t *labels = profile_labels(&view, view.rows.items[0].labels)->value;
		view.rows.count = MIN(left, at_once);
		struct export_batch batch = encode(batches->destination, view, service, next);
		if (batch.plain_size > batches->max_size && batch.stacks > 1) {
			at_once = view.rows.count / 2;
			export_batch_deinit(&batch);
			continue;
		}
		batch.service = copy_text(profile_string(&view, service->name));
		batch.container =
			copy_text(profile_string(&view, name_or_id(labels, LABEL_CONTAINER)));
		batch.pod = copy_text(profile_string(&view, name_or_id(labels, LABEL_POD)));
		batch.namespace = copy_text(profile_string(&view, labels[LABEL_NAMESPACE]));
		VECTOR_PUSH(*batches, batch);
		next.range.first = batch.range.end;
		view.rows.items += view.rows.count;
		left -= view.rows.count;
	}
}

/* Adds as much of the row as lies in the range. `first` is the number of its first sample. */
static void add_owed_part(struct profile *profile, struct row row, int64_t first,
                          struct sample_range range)
{
	struct span owed = span_intersection((struct span){first, first + (int64_t)row.count},
	                                     (struct span){range.first, range.end});

	if (span_is_empty(owed))
		return;
	row.weight *= (owed.end - owed.start) / row.count;
	row.count = owed.end - owed.start;
	profile_add_row(profile, row);
}

static void cut_range(struct export_batches *batches, struct profile *profile,
                      struct export_batch whole)
{
	AUTO_FREE struct ranked_row *ranked = rank_rows(profile);
	size_t count = profile->rows.count;
	struct service_samples service = {0};

	for (size_t i = 0; i < count; i++)
		service.peers += i == 0 || ranked[i].service_hash != ranked[i - 1].service_hash;
	for (size_t start = 0, end = 0; start < count; start = end, service.place++) {
		profile->rows.count = 0;
		service.name = ranked[start].service;
		service.numbers.start = service.numbers.end;
		for (; end < count && ranked[end].service == service.name &&
		       ranked[end].service_hash == ranked[start].service_hash;
		     end++) {
			add_owed_part(profile, ranked[end].row, service.numbers.end, whole.range);
			service.numbers.end += (int64_t)ranked[end].row.count;
		}
		cut_service(batches, *profile, &service, whole);
	}
}

/* Call it in a memory slot. NULL on failure, which only a selector or keep_times can cause. */
static struct profile *read_samples(struct history *history, enum export_type type,
                                    struct history_query query)
{
	struct profile *profile = NULL;

	query.type = export_types[type].type;
	if (admission_query(history, &query, &profile, &(struct error){0}) < 0)
		return NULL;
	/* Threads that only wait for work would dwarf the rest. */
	if (profile_type_has_waits(query.type))
		profile_select_waits(profile,
		                     &(struct wait_selector){.unwanted_states = 1U << STATE_IDLE});
	return profile;
}

void export_batches_add(struct export_batches *batches, struct history *history,
                        enum export_type type, struct sample_range range)
{
	memory_slot_take();

	struct profile *profile =
		read_samples(history, type,
	                     (struct history_query){
				     .range = range.window,
				     .run = range.run,
				     .keep_traces = batches->destination->exporter->takes_traces});
	if (profile)
		cut_range(batches, profile, (struct export_batch){type, range});
	profile_destroy(profile);
	memory_slot_release();
}

int64_t export_count_samples(struct history *history, enum export_type type, int64_t run,
                             struct span window)
{
	/* For rss, stacks are needed to match releases with their pages. */
	struct history_query query = {
		.range = window, .omit_stacks = type != EXPORT_RSS, .run = run};
	int64_t samples = 0;

	memory_slot_take();

	struct profile *profile = read_samples(history, type, query);
	for (size_t i = 0; profile && i < profile->rows.count; i++)
		samples += profile->rows.items[i].count;
	profile_destroy(profile);
	memory_slot_release();
	return samples;
}

struct export_id export_batch_id(const struct export_batch *batch,
                                 const struct destination *destination)
{
	const char *host = key_value_list_find(&destination->labels, "host") ?: "";
	XXH128_hash_t hash =
		XXH3_128bits_withSeed(&batch->range, sizeof(batch->range),
	                              XXH3_64bits_withSeed(host, strlen(host), batch->type));
	struct export_id id;

	XXH128_canonicalFromHash((XXH128_canonical_t *)id.bytes, hash);
	return id;
}
