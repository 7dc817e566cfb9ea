/* Rows are summed by labelled stack, so stacks and labels are copied per sum and not per row. */
#include "profile/growth_rows.h"
#include "profile/losses.h"
#include "store/answer.h"

#define SUMS_AHEAD 16

/* Ignores the selector's trace ids, which are tested row by row before summing. */
static enum selection classify_label_set(const struct answer *answer, uint32_t label_set)
{
	const struct profile *names = answer->source.dictionary->names;
	struct selector selector = answer->selector;

	selector.labels.ids = (struct trace_ids){0};
	if (!selector_matches_own_labels(&selector, names, &(struct row){.labels = label_set}))
		return SELECTION_OUT;
	return selector_classify(&selector, names, label_set, false);
}

/* The result is cached by label set. Thread and CPU are not in it, and are tested each time. */
static enum selection classify(struct answer *answer, struct pair pair, struct sum_key key)
{
	const struct selector *selector = answer->query.selector;
	const struct profile *names = answer->source.dictionary->names;
	uint8_t *cached = &answer->source.selections[labelled_stack_labels(pair)];
	uint32_t pid = profile_labels(names, labelled_stack_labels(pair))->value[LABEL_PID];

	if (labelled_stack_is_lost(pair) && !pid)
		return selector_classify(selector, names, labelled_stack_labels(pair), true);
	if (!*cached)
		*cached = classify_label_set(answer, labelled_stack_labels(pair));
	if (*cached != SELECTION_IN)
		return *cached;
	bool is_in = id_list_admits(&selector->tids, pid + key.thread) &&
	             id_list_admits(&selector->cpus, key.cpu - 1);
	return is_in ? SELECTION_IN : SELECTION_OUT;
}

size_t answer_find_row(struct answer *answer, const struct row *row, size_t next)
{
	const size_t key_size = offsetof(struct row, count);

	while (answer->first_rows.count <= row->stack)
		VECTOR_PUSH(answer->first_rows, UINT32_MAX);

	uint32_t *first = &answer->first_rows.items[row->stack];
	if (*first == UINT32_MAX)
		return *first = next;
	if (memcmp(&answer->profile->rows.items[*first], row, key_size) == 0)
		return *first;

	uint32_t id = intern_add(&answer->other_keys, row, key_size);
	if (id == answer->other_rows.count)
		VECTOR_PUSH(answer->other_rows, next);
	return answer->other_rows.items[id];
}

static void add_row(struct answer *answer, struct row row)
{
	struct profile *profile = answer->profile;
	size_t next = profile->rows.count;
	bool keeps_every_row = answer->query.keep_times && !answer->query.step;
	size_t id = keeps_every_row || row.attributes ? next : answer_find_row(answer, &row, next);

	if (id == next) {
		profile_add_row(profile, row);
		return;
	}
	profile->rows.items[id].count += row.count;
	profile->rows.items[id].weight += row.weight;
}

/* A rolled-up row has this in place of a thread. */
#define NO_THREAD 0x80000000U

static struct sum_key key_of(const struct source *source, size_t index)
{
	return source->keys ? source->keys[index] : (struct sum_key){.thread = NO_THREAD};
}

static void flush_sum(struct answer *answer, size_t index)
{
	struct source *source = &answer->source;
	struct sum sum = source->sums[index];
	struct pair pair = {.first = 1};

	if (!sum.count && !sum.weight)
		return;
	source->sums[index] = (struct sum){0};

	struct sum_key key = key_of(source, index);
	if (index == 0)
		answer->has_unknown_labelled_stacks = true;
	else if (answer->query.omit_stacks)
		pair.first = index - 1;
	else
		pair = source->dictionary->labelled_stacks.items[index];

	enum selection selection = classify(answer, pair, key);
	if (selection == SELECTION_OUT)
		return;
	if (!source->stacks[index])
		source->stacks[index] = answer_copy_stack(answer, pair);
	if (selection == SELECTION_BESIDE) {
		profile_set_row_aside(
			answer->profile, answer->profile,
			(struct row){key.time, source->stacks[index], 0, sum.count, sum.weight});
		return;
	}

	uint32_t label_set = copier_labels(&source->copier, labelled_stack_labels(pair));
	if (key.thread != NO_THREAD) {
		struct labels labels = *profile_labels(answer->profile, label_set);
		labels.value[LABEL_TID] = labels.value[LABEL_PID] + key.thread;
		labels.value[LABEL_CPU] = key.cpu;
		label_set = profile_add_labels(answer->profile, &labels);
	}
	struct row row = {key.time, source->stacks[index], label_set, sum.count, sum.weight};
	/* Only releases of pages are negative. */
	if (answer->query.type == PROFILE_RSS) {
		row.count = (double)(int64_t)sum.count;
		row.weight = (double)(int64_t)sum.weight;
	}
	if (answer->attributes.size)
		row.attributes =
			profile_add_attributes(answer->profile, buffer_text(&answer->attributes));
	add_row(answer, row);
}

/* The stacks of one process share nodes and frames, which in this order stay in the cache. */
static uint32_t *order_by_labels(const struct dictionary *dictionary, const uint32_t *ids,
                                 size_t count)
{
	size_t label_sets = dictionary->names->label_sets.count;
	AUTO_FREE uint32_t *starts = allocate(label_sets + 1, sizeof(uint32_t));
	uint32_t *ordered = allocate(count, sizeof(uint32_t));

	for (size_t i = 0; i < count; i++)
		starts[labelled_stack_labels(dictionary->labelled_stacks.items[ids[i]]) + 1]++;
	for (size_t i = 1; i < label_sets; i++)
		starts[i] += starts[i - 1];
	for (size_t i = 0; i < count; i++)
		ordered[starts[labelled_stack_labels(
			dictionary->labelled_stacks.items[ids[i]])]++] = ids[i];
	return ordered;
}

/* The stack may already have a row from an earlier dictionary, which the flush will update. */
static void prefetch_row(const struct answer *answer, uint32_t stack)
{
	if (stack < answer->first_rows.count && answer->first_rows.items[stack] != UINT32_MAX)
		__builtin_prefetch(&answer->profile->rows.items[answer->first_rows.items[stack]],
		                   1);
}

/* Flushes the selected sums whose stacks are not in the answer yet, copying those in bulk. */
static void flush_new_sums(struct answer *answer)
{
	struct source *source = &answer->source;
	AUTO_FREE uint32_t *ids = allocate(source->sum_count, sizeof(uint32_t));
	size_t count = 0;

	for (size_t i = 1; i < source->sum_count; i++) {
		struct pair pair = source->dictionary->labelled_stacks.items[i];
		if (source->sums[i].count && !source->stacks[i] && pair.second &&
		    classify(answer, pair, key_of(source, i)) == SELECTION_IN)
			ids[count++] = i;
	}

	AUTO_FREE uint32_t *ordered = order_by_labels(source->dictionary, ids, count);
	answer_copy_stacks(answer, ordered, count);
	for (size_t i = 0; i < count; i++) {
		uint32_t soon = ordered[MIN(i + SUMS_AHEAD, count - 1)];
		__builtin_prefetch(&source->sums[soon], 1);
		__builtin_prefetch(&source->dictionary->labelled_stacks.items[soon]);
		__builtin_prefetch(&source->stacks[soon]);
		prefetch_row(answer, source->stacks[ordered[MIN(i + SUMS_AHEAD / 2, count - 1)]]);
		flush_sum(answer, ordered[i]);
	}
}

void answer_flush_sums(struct answer *answer)
{
	if (answer->source.dictionary && !answer->query.omit_stacks)
		flush_new_sums(answer);
	for (size_t i = 0; i < answer->source.sum_count; i++)
		flush_sum(answer, i);
}

/* The ticks of a block that lie in the range. */
struct tick_range {
	uint32_t first, count;
};

static struct tick_range ticks_within(const struct block_key *key, struct span range)
{
	int64_t step = block_level(key).step;
	struct span part = span_intersection(range, key->span);
	uint32_t first = (part.start - key->span.start + step - 1) / step;

	return (struct tick_range){first, (part.end - key->span.start + step - 1) / step - first};
}

/* Most of a long query's time goes here. */
static void sum_rows(struct source *source, const struct block_row *rows, size_t count,
                     struct tick_range ticks)
{
	struct sum *sums = source->sums;

	for (const struct block_row *row = rows; row < rows + count; row++) {
		if (row->tick - ticks.first >= ticks.count)
			continue;
		sums[row->labelled_stack].count += row->count;
		sums[row->labelled_stack].weight += row->weight;
	}
}

/*
 * Turns a page's release into a negative row, dated when the page became resident, so that the two
 * cancel out. False if the row is to be skipped.
 */
static bool undo_page(struct answer *answer, struct block_row *row, int64_t *time)
{
	struct pair pair = answer->source.dictionary->labelled_stacks.items[row->labelled_stack];

	if (!is_release(row->count) || !row->labelled_stack || labelled_stack_is_lost(pair))
		return true;
	*time -= age_at_release(row->count);
	if (*time < answer->query.range.start)
		return false;
	if (is_release_by_exit(row->count)) {
		answer->has_exited_pages |=
			classify(answer, pair, (struct sum_key){0, row->thread, row->cpu}) ==
			SELECTION_IN;
		if (answer_keeps_exited(answer))
			return false;
	}
	row->count = -1;
	row->weight = (int64_t) - (uint64_t)row->weight;
	return true;
}

/* Lost samples without a pid may belong to any trace, so a trace id selector must keep them. */
static bool is_ownerless(const struct answer *answer, uint32_t index)
{
	const struct dictionary *dictionary = answer->source.dictionary;
	struct pair pair = answer->query.omit_stacks ? (struct pair){index - 1}
	                                             : dictionary->labelled_stacks.items[index];

	return index && labelled_stack_is_lost(pair) &&
	       !profile_labels(dictionary->names, labelled_stack_labels(pair))->value[LABEL_PID];
}

static void sum_rows_by_key(struct answer *answer, const struct block_reader *reader,
                            struct block_row *rows, size_t count, struct tick_range ticks)
{
	const struct history_query *query = &answer->query;
	struct sum *sums = answer->source.sums;
	struct sum_key *keys = answer->source.keys;
	const int64_t start = reader->head.key.span.start;
	const int64_t step = block_level(&reader->head.key).step;
	const int64_t bucket_size = query->keep_times ? MAX(query->step, 1) : INT64_MAX;
	const bool with_threads = reader->with_threads && query->keep_threads;
	const bool tests_traces = trace_ids_are_set(&answer->selector.labels.ids);
	const bool is_single =
		profile_types[query->type].is_internal && block_keeps_rows(&reader->head.key);
	struct span bucket = {0};

	for (struct block_row *row = rows; row < rows + count; row++) {
		if (row->tick - ticks.first >= ticks.count)
			continue;
		int64_t time = start + row->tick * step;
		if (query->type == PROFILE_RSS && !query->omit_stacks &&
		    !undo_page(answer, row, &time))
			continue;
		if (query->began_before && time - query->began_before >= row->weight)
			continue;
		const struct trace_ids *ids = block_row_trace(reader->traces, row);
		if (tests_traces && !label_selector_admits_ids(&answer->selector.labels, ids) &&
		    !is_ownerless(answer, row->labelled_stack))
			continue;
		if (!span_holds(bucket, time)) {
			bucket.start = time - time % bucket_size;
			bucket.end = bucket.start + bucket_size;
		}
		struct sum_key *held = &keys[row->labelled_stack];
		struct sum_key key = with_threads
		                             ? (struct sum_key){bucket.start, row->thread, row->cpu}
		                             : (struct sum_key){bucket.start, NO_THREAD};
		bool has_trace = row->trace && query->keep_traces;
		if (is_single || has_trace || memcmp(held, &key, sizeof(key)) != 0) {
			flush_sum(answer, row->labelled_stack);
			*held = key;
		}
		sums[row->labelled_stack].count += row->count;
		sums[row->labelled_stack].weight += row->weight;
		if (has_trace) {
			trace_ids_add(&answer->attributes, ids);
			flush_sum(answer, row->labelled_stack);
			answer->attributes.size = 0;
		}
	}
}

/* Replaces each row's labelled stack with the index of its sum. */
static void find_sums(const struct answer *answer, struct block_row *rows, size_t count)
{
	const struct pairs stacks = answer->source.dictionary->labelled_stacks;
	const struct sum *sums = answer->source.sums;
	const bool by_labels = answer->query.omit_stacks;

	for (struct block_row *row = rows; row < rows + count; row++) {
		if (row->labelled_stack >= stacks.count)
			row->labelled_stack = 0;
		else if (by_labels)
			row->labelled_stack = stacks.items[row->labelled_stack].first + 1;
		else
			__builtin_prefetch(&sums[row->labelled_stack], 1);
	}
}

void answer_sum_rows(struct answer *answer, struct block_reader *reader, struct span range)
{
	struct tick_range ticks = ticks_within(&reader->head.key, range);
	struct block_row rows[BLOCK_ROWS_AT_ONCE];

	for (size_t count; (count = block_reader_next(reader, rows));) {
		find_sums(answer, rows, count);
		if (answer->source.keys)
			sum_rows_by_key(answer, reader, rows, count, ticks);
		else
			sum_rows(&answer->source, rows, count, ticks);
	}
}
