/* Rows are summed by site while they are numbers, and only the sums are given names. */
#include "profile/losses.h"
#include "store/answer.h"

#define TALLIES_AHEAD 16

/* A site has no thread or CPU, so its verdict is kept and those two are tested for each row. */
static enum selection judge(struct answer *answer, struct pair site, struct occasion occasion)
{
	const struct selector *selector = answer->query.selector;
	const struct profile *names = answer->source.dictionary->names;
	uint8_t *verdict = &answer->source.verdicts[site_labels(site)];
	uint32_t pid = profile_labels(names, site_labels(site))->value[LABEL_PID];

	if (site_is_lost(site) && !pid)
		return selector_judge(selector, names, site_labels(site), true);
	if (!*verdict)
		*verdict = selector_judge(&answer->selector, names, site_labels(site), false);
	if (*verdict != SELECTION_IN)
		return *verdict;
	return (!selector->tids.count || id_list_has(&selector->tids, pid + occasion.thread)) &&
	                       (!selector->cpus.count ||
	                        id_list_has(&selector->cpus, occasion.cpu - 1))
	               ? SELECTION_IN
	               : SELECTION_OUT;
}

static bool keeps_every_row(const struct answer *answer)
{
	return answer->query.keep_times && !answer->query.step;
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
	size_t id = keeps_every_row(answer) ? next : answer_find_row(answer, &row, next);

	if (id == next) {
		profile_add_row(profile, row);
		return;
	}
	profile->rows.items[id].count += row.count;
	profile->rows.items[id].weight += row.weight;
}

/* A rolled-up row has this in place of a thread. */
#define NO_THREAD 0x80000000U

static struct occasion occasion_of(const struct source *source, size_t index)
{
	return source->occasions ? source->occasions[index]
	                         : (struct occasion){.thread = NO_THREAD};
}

static void empty_tally(struct answer *answer, size_t index)
{
	struct source *source = &answer->source;
	struct tally tally = source->tallies[index];
	struct pair site = {.first = 1};

	if (!tally.count && !tally.weight)
		return;
	source->tallies[index] = (struct tally){0};

	struct occasion occasion = occasion_of(source, index);
	if (index == 0)
		answer->has_unknown_sites = true;
	else if (answer->query.omit_stacks)
		site.first = index - 1;
	else
		site = source->dictionary->sites.items[index];

	enum selection selection = judge(answer, site, occasion);
	if (selection == SELECTION_OUT)
		return;
	if (!source->stacks[index])
		source->stacks[index] = answer_copy_stack(answer, site);
	if (selection == SELECTION_BESIDE) {
		profile_set_row_aside(answer->profile, answer->profile,
		                      (struct row){occasion.time, source->stacks[index], 0,
		                                   tally.count, tally.weight});
		return;
	}

	uint32_t label_set = copier_labels(&source->copier, site_labels(site));
	if (occasion.thread != NO_THREAD) {
		struct labels labels = *profile_labels(answer->profile, label_set);
		labels.value[LABEL_TID] = labels.value[LABEL_PID] + occasion.thread;
		labels.value[LABEL_CPU] = occasion.cpu;
		label_set = profile_add_labels(answer->profile, &labels);
	}
	add_row(answer, (struct row){occasion.time, source->stacks[index], label_set, tally.count,
	                             tally.weight});
}

/* The stacks of one process share nodes and frames, which in this order stay in the cache. */
static uint32_t *order_by_labels(const struct dictionary *dictionary, const uint32_t *sites,
                                 size_t count)
{
	size_t label_sets = dictionary->names->label_sets.count;
	AUTO_FREE uint32_t *starts = allocate(label_sets + 1, sizeof(uint32_t));
	uint32_t *ordered = allocate(count, sizeof(uint32_t));

	for (size_t i = 0; i < count; i++)
		starts[site_labels(dictionary->sites.items[sites[i]]) + 1]++;
	for (size_t i = 1; i < label_sets; i++)
		starts[i] += starts[i - 1];
	for (size_t i = 0; i < count; i++)
		ordered[starts[site_labels(dictionary->sites.items[sites[i]])]++] = sites[i];
	return ordered;
}

/* An earlier dictionary may have brought the stack, and its row is then added to. */
static void prefetch_row(const struct answer *answer, uint32_t stack)
{
	if (stack < answer->first_rows.count && answer->first_rows.items[stack] != UINT32_MAX)
		__builtin_prefetch(&answer->profile->rows.items[answer->first_rows.items[stack]],
		                   1);
}

/* Those whose stacks are wanted and have not been copied yet. */
static void empty_new_tallies(struct answer *answer)
{
	struct source *source = &answer->source;
	AUTO_FREE uint32_t *sites = allocate(source->tally_count, sizeof(uint32_t));
	size_t count = 0;

	for (size_t i = 1; i < source->tally_count; i++) {
		struct pair site = source->dictionary->sites.items[i];
		if (source->tallies[i].count && !source->stacks[i] && site.second &&
		    judge(answer, site, occasion_of(source, i)) == SELECTION_IN)
			sites[count++] = i;
	}

	AUTO_FREE uint32_t *ordered = order_by_labels(source->dictionary, sites, count);
	if (answer->is_rationed)
		answer_copy_heaviest(answer, ordered, count);
	else
		source_copy_stacks(source, ordered, count);
	for (size_t i = 0; i < count; i++) {
		uint32_t soon = ordered[MIN(i + TALLIES_AHEAD, count - 1)];
		__builtin_prefetch(&source->tallies[soon], 1);
		__builtin_prefetch(&source->dictionary->sites.items[soon]);
		__builtin_prefetch(&source->stacks[soon]);
		prefetch_row(answer,
		             source->stacks[ordered[MIN(i + TALLIES_AHEAD / 2, count - 1)]]);
		empty_tally(answer, ordered[i]);
	}
}

void answer_empty_tallies(struct answer *answer)
{
	if (answer->source.dictionary && !answer->query.omit_stacks)
		empty_new_tallies(answer);
	for (size_t i = 0; i < answer->source.tally_count; i++)
		empty_tally(answer, i);
}

/* The ticks of a block that lie in the range. */
struct tick_range {
	uint32_t first, count;
};

static struct tick_range ticks_within(const struct block_key *key, struct span range)
{
	int64_t step = levels[key->level].step;
	struct span part = span_intersection(range, key->span);
	uint32_t first = (part.start - key->span.start + step - 1) / step;

	return (struct tick_range){first, (part.end - key->span.start + step - 1) / step - first};
}

/* Most of a long query's time goes here. */
static void sum_rows(struct source *source, const struct block_row *rows, size_t count,
                     struct tick_range ticks)
{
	struct tally *tallies = source->tallies;

	for (const struct block_row *row = rows; row < rows + count; row++) {
		if (row->tick - ticks.first >= ticks.count)
			continue;
		tallies[row->site].count += row->count;
		tallies[row->site].weight += row->weight;
	}
}

static void sum_rows_by_occasion(struct answer *answer, const struct block_reader *reader,
                                 const struct block_row *rows, size_t count,
                                 struct tick_range ticks)
{
	const struct history_query *query = &answer->query;
	struct tally *tallies = answer->source.tallies;
	struct occasion *occasions = answer->source.occasions;
	const int64_t start = reader->head.key.span.start;
	const int64_t step = levels[reader->head.key.level].step;
	const int64_t bucket_size = query->keep_times ? MAX(query->step, 1) : INT64_MAX;
	const uint32_t no_thread = reader->with_threads ? 0 : NO_THREAD;
	struct span bucket = {0};

	for (const struct block_row *row = rows; row < rows + count; row++) {
		if (row->tick - ticks.first >= ticks.count)
			continue;
		int64_t time = start + row->tick * step;
		if (!span_holds(bucket, time)) {
			bucket.start = time - time % bucket_size;
			bucket.end = bucket.start + bucket_size;
		}
		struct occasion *held = &occasions[row->site];
		if (held->time != bucket.start || held->thread != (row->thread | no_thread) ||
		    held->cpu != row->cpu) {
			empty_tally(answer, row->site);
			*held = (struct occasion){bucket.start, row->thread | no_thread, row->cpu};
		}
		tallies[row->site].count += row->count;
		tallies[row->site].weight += row->weight;
	}
}

/* Puts in the place of each row's site the number of its tally. */
static void find_tallies(const struct answer *answer, struct block_row *rows, size_t count)
{
	const struct pairs sites = answer->source.dictionary->sites;
	const struct tally *tallies = answer->source.tallies;
	const bool by_labels = answer->query.omit_stacks;

	for (struct block_row *row = rows; row < rows + count; row++) {
		if (row->site >= sites.count)
			row->site = 0;
		else if (by_labels)
			row->site = sites.items[row->site].first + 1;
		else
			__builtin_prefetch(&tallies[row->site], 1);
	}
}

void answer_tally_rows(struct answer *answer, struct block_reader *reader, struct span range)
{
	struct tick_range ticks = ticks_within(&reader->head.key, range);
	struct block_row rows[BLOCK_ROWS_AT_ONCE];

	for (size_t count; (count = block_reader_next(reader, rows));) {
		find_tallies(answer, rows, count);
		if (answer->source.occasions)
			sum_rows_by_occasion(answer, reader, rows, count, ticks);
		else
			sum_rows(&answer->source, rows, count, ticks);
	}
}
