#include "store/answer.h"

#include "ember/limits.h"
#include "store/room.h"

#define MAX_SUMMED_BYTES (112 * MIB)
#define MAX_TIMED_BYTES (512 * MIB)
/* Room for the longest user stack with its inlined calls, and the kernel's. */
#define MAX_DEPTH (8 * EMBER_MAX_FRAMES)
#define USUAL_DEPTH 40
#define THREAD_LABELS (1U << LABEL_TID | 1U << LABEL_CPU)
#define NOTEWORTHY_OVERLAP (100 * MILLISECOND)

enum verdict {
	UNTESTED,
	WANTED,
	UNWANTED,
};

void answer_init(struct answer *answer, const struct history_query *query)
{
	static const struct selector everything;

	*answer = (struct answer){.query = *query, .profile = profile_create(query->type)};
	answer->profile->info.asked = query->range;
	answer->query.range = span_intersection(query->range, (struct span){0, INT64_MAX / 2});
	if (!query->selector)
		answer->query.selector = &everything;
	if (!query->max_bytes)
		answer->query.max_bytes = query->keep_times ? MAX_TIMED_BYTES : MAX_SUMMED_BYTES;
	if (selector_labels(answer->query.selector) & THREAD_LABELS)
		answer->query.keep_threads = true;
	answer->selector = *answer->query.selector;
	answer->selector.tids.count = answer->selector.cpus.count = 0;
}

static void source_init(struct answer *answer, struct dictionary *dictionary)
{
	size_t label_sets = dictionary->names->label_sets.count;
	/* Without stacks, the sites of one label set share a tally. Tally 0 is for unknown sites.
	 */
	size_t tally_count =
		answer->query.omit_stacks ? 2 * label_sets + 1 : dictionary->sites.count;

	if (answer->omits_addresses)
		omit_addresses(dictionary->names);
	answer->source = (struct source){
		.dictionary = dictionary,
		.copier = copier_between(answer->profile, dictionary->names),
		.tallies = allocate(tally_count, sizeof(struct tally)),
		.occasions = answer->query.keep_times || answer->query.keep_threads
	                             ? allocate(tally_count, sizeof(struct occasion))
	                             : NULL,
		.tally_count = tally_count,
		.stacks = allocate(tally_count, sizeof(uint32_t)),
		.verdicts = allocate(label_sets, 1),
	};
}

/* Gives back the dictionary. */
static struct dictionary *source_deinit(struct source *source)
{
	struct dictionary *dictionary = source->dictionary;

	copier_deinit(&source->copier);
	free(source->tallies);
	free(source->occasions);
	free(source->stacks);
	free(source->verdicts);
	*source = (struct source){0};
	return dictionary;
}

void answer_deinit(struct answer *answer)
{
	dictionary_destroy(source_deinit(&answer->source));
	profile_destroy(answer->profile);
	intern_deinit(&answer->other_keys);
	free(answer->first_rows.items);
	free(answer->other_rows.items);
	free(answer->passes.items);
}

static uint32_t copy_stack(struct answer *answer, struct pair site)
{
	struct source *source = &answer->source;
	const struct pair *nodes = source->dictionary->nodes.items;

	if (site_is_lost(site) && !site.second) {
		uint32_t marker = profile_add_marker(answer->profile, FLAW_LOST_UNSTATED);
		return profile_add_stack(answer->profile, &marker, 1);
	}
	/* The walk goes from the leaf to the root, so the frames are put in from the back. */
	uint32_t frames[MAX_DEPTH];
	uint32_t *root = frames + MAX_DEPTH;
	for (uint32_t node = site.second; node && root > frames; node = nodes[node].first) {
		uint32_t known = source->copier.frames[nodes[node].second];
		*--root = known ? known : copier_frame(&source->copier, nodes[node].second);
	}
	return profile_add_stack(answer->profile, root, frames + MAX_DEPTH - root);
}

/* Lost samples of no known process always count, since they may have been the selection's. */
static bool is_wanted(struct answer *answer, struct pair site, struct occasion occasion)
{
	const struct selector *selector = answer->query.selector;
	const struct profile *names = answer->source.dictionary->names;
	uint8_t *verdict = &answer->source.verdicts[site_labels(site)];
	uint32_t pid = profile_labels(names, site_labels(site))->value[LABEL_PID];

	if (site_is_lost(site) && !pid)
		return true;
	if (*verdict == UNTESTED)
		*verdict = selector_matches(&answer->selector, names, site_labels(site)) ? WANTED
		                                                                         : UNWANTED;
	return *verdict == WANTED &&
	       (!selector->tids.count || id_list_has(&selector->tids, pid + occasion.thread)) &&
	       (!selector->cpus.count || id_list_has(&selector->cpus, occasion.cpu - 1));
}

static bool keeps_every_row(const struct answer *answer)
{
	return answer->query.keep_times && !answer->query.step;
}

/* The row that equals `row`, or else `next`, which is then noted as being that row. */
static size_t find_row(struct answer *answer, const struct row *row, size_t next)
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
	size_t id = keeps_every_row(answer) ? next : find_row(answer, &row, next);

	if (id == next) {
		profile_add_row(profile, row);
		return;
	}
	profile->rows.items[id].count += row.count;
	profile->rows.items[id].weight += row.weight;
}

/* A rolled-up row has this in place of a thread. */
#define NO_THREAD 0x80000000U

static void empty_tally(struct answer *answer, size_t index)
{
	struct source *source = &answer->source;
	struct tally tally = source->tallies[index];
	struct pair site = {.first = 1};

	if (!tally.count && !tally.weight)
		return;
	source->tallies[index] = (struct tally){0};

	struct occasion occasion = source->occasions ? source->occasions[index]
	                                             : (struct occasion){.thread = NO_THREAD};
	if (index == 0)
		answer->has_unknown_sites = true;
	else if (answer->query.omit_stacks)
		site.first = index - 1;
	else
		site = source->dictionary->sites.items[index];
	if (!is_wanted(answer, site, occasion))
		return;
	if (!source->stacks[index])
		source->stacks[index] = copy_stack(answer, site);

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

static void make_room(struct profile *profile, const struct source *source)
{
	struct buffer *stacks = &profile->stacks.arena;
	size_t filled = 0;

	for (size_t i = 0; i < source->tally_count; i++)
		filled += source->tallies[i].count != 0;
	RESERVE_AT_ONCE(profile->rows.items, profile->rows.count, profile->rows.capacity, filled);
	RESERVE_AT_ONCE(stacks->data, stacks->size, stacks->capacity,
	                filled * USUAL_DEPTH * sizeof(uint32_t));
}

static struct dictionary *finish_source(struct answer *answer)
{
	if (answer->profile->rows.count == 0 && !selector_labels(answer->query.selector))
		make_room(answer->profile, &answer->source);
	for (size_t i = 0; i < answer->source.tally_count; i++)
		empty_tally(answer, i);
	return source_deinit(&answer->source);
}

static bool is_over(const struct answer *answer, size_t bytes)
{
	return profile_memory(answer->profile) + intern_memory(&answer->other_keys) > bytes;
}

/* Addresses go first, since most outputs show only functions. */
static void thin(struct answer *answer)
{
	intern_deinit(&answer->other_keys);
	answer->first_rows.count = answer->other_rows.count = 0;
	if (!answer->omits_addresses) {
		answer->omits_addresses = true;
		thin_by_address(&answer->profile);
	}
	while (is_over(answer, answer->query.max_bytes / 2)) {
		size_t before = answer->profile->rows.count;
		thin_by_weight(&answer->profile);
		if (answer->profile->rows.count >= before)
			break;
	}
	for (size_t i = 0; i < answer->profile->rows.count; i++)
		find_row(answer, &answer->profile->rows.items[i], i);
}

void answer_use(struct answer *answer, struct dictionary *dictionary)
{
	dictionary_destroy(finish_source(answer));
	if (dictionary)
		source_init(answer, dictionary);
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

static void add_rows(struct answer *answer, struct block_reader *reader, struct span range)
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

/* The steps whose middle lies in the range. Ranges that meet thus share and skip nothing. */
static struct span nearest_steps(struct span range, int64_t step)
{
	return (struct span){(range.start + step / 2 - 1) / step * step,
	                     (range.end + step / 2 - 1) / step * step};
}

static void note_rounding(struct answer *answer, const struct block_key *key, struct span rounded)
{
	struct span asked = answer->query.range;
	int64_t step = levels[key->level].step;
	struct span around = {asked.start / step * step, (asked.end + step - 1) / step * step};
	AUTO_FREE char *note = NULL;

	if (span_is_empty(rounded))
		note = format_text(
			"samples of this age are kept in steps of %s: widen the range to %s",
			format_duration(step).text, format_span(around).text);
	else if ((asked.start % step && span_holds(key->span, asked.start)) ||
	         (asked.end % step && span_holds(key->span, asked.end)))
		note = format_text("samples of this age are kept in steps of %s, so the range was "
		                   "rounded to the nearest",
		                   format_duration(step).text);
	if (!note)
		return;
	profile_add_note(answer->profile, note);
	answer->profile->info.resolution = MAX(answer->profile->info.resolution, step);
}

static int add_head(struct answer *answer, const struct block *head, struct span range,
                    struct error *error)
{
	struct profile_info *info = &answer->profile->info;
	const struct profile *names = answer->source.dictionary->names;

	if (head->key.level >= LEVEL_FINE) {
		if (selector_labels(answer->query.selector) & THREAD_LABELS)
			return fail(error, -ERANGE,
			            "the samples of %s were rolled up, which drops thread ids and "
			            "CPUs: "
			            "select by --pid or --thread, ask for a later range, or raise "
			            "exact_age in [history]",
			            format_span(head->key.span).text);
		info->dropped_labels |= THREAD_LABELS;
	}
	info->resolution = MAX(info->resolution, levels[head->key.level].step);
	if (head->key.period && (!info->period || head->key.period < info->period))
		info->period = head->key.period;
	for (size_t i = 0; i < head->covered.count; i++)
		span_list_add(&answer->passes, span_intersection(head->covered.items[i], range));
	for (size_t i = 0; i < head->notes.count; i++)
		if (head->notes.items[i] < names->strings.count)
			profile_add_note(answer->profile,
			                 profile_string(names, head->notes.items[i]));
	return 0;
}

int answer_add(struct answer *answer, struct block_reader *reader, struct error *error)
{
	const struct block_key *key = &reader->head.key;
	struct span range = answer->query.range;

	if (key->level >= LEVEL_FINE) {
		range = nearest_steps(range, levels[key->level].step);
		note_rounding(answer, key, range);
	}
	if (span_is_empty(span_intersection(range, key->span)))
		return 0;
	TRY(add_head(answer, &reader->head, range, error));
	add_rows(answer, reader, range);
	if (!is_over(answer, answer->query.max_bytes))
		return 0;
	if (answer->query.keep_times)
		return fail(
			error, -E2BIG,
			"the range has too many samples to give each with its time: ask for a "
			"shorter range or fewer processes, or for a format that sums, like folded");

	struct dictionary *dictionary = finish_source(answer);
	thin(answer);
	source_init(answer, dictionary);
	return 0;
}

static int compare_spans(const void *left, const void *right)
{
	return COMPARE(((const struct span *)left)->start, ((const struct span *)right)->start);
}

struct profile *answer_finish(struct answer *answer)
{
	struct span_list *passes = &answer->passes;
	int64_t sampled = 0;

	answer_use(answer, NULL);
	sort_array(passes->items, passes->count, sizeof(*passes->items), compare_spans);
	for (size_t i = 0; i < passes->count; i++) {
		profile_cover(answer->profile, passes->items[i]);
		sampled += passes->items[i].end - passes->items[i].start;
	}

	int64_t repeated = sampled - profile_duration(answer->profile);
	if (repeated >= NOTEWORTHY_OVERLAP) {
		AUTO_FREE char *note =
			format_text("the clock was set back, so this range holds %s more of "
		                    "samples than it is long",
		                    format_duration(repeated / MILLISECOND * MILLISECOND).text);
		profile_add_note(answer->profile, note);
	}
	if (answer->has_unknown_sites)
		profile_add_note(answer->profile,
		                 "part of history is damaged: some stacks count as lost");
	if (answer->query.passes) {
		*answer->query.passes = *passes;
		*passes = (struct span_list){0};
	}
	return TAKE(answer->profile);
}
