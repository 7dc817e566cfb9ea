#include "store/answer.h"

#include "base/huge_pages.h"
#include "model/budget.h"

#define MAX_SUMMED_BYTES (112 * MIB)
#define MAX_TIMED_BYTES (512 * MIB)
#define USUAL_STACK_SIZE (40 * sizeof(uint32_t))
#define NOTEWORTHY_OVERLAP (100 * MILLISECOND)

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
	answer_apply_budget(answer);
	answer->query.keep_traces |= trace_ids_are_set(&answer->query.selector->labels.ids);
	if (selector_labels(answer->query.selector) & THREAD_LABELS)
		answer->query.keep_threads = true;
	answer->selector = *answer->query.selector;
	answer->selector.tids.count = answer->selector.cpus.count = 0;
}

static void source_init(struct answer *answer, struct dictionary *dictionary)
{
	size_t label_sets = dictionary->names->label_sets.count;
	/* Without stacks, each label set has a sum. Sum 0 is for unknown ids. */
	size_t sum_count =
		answer->query.omit_stacks ? 2 * label_sets + 1 : dictionary->labelled_stacks.count;

	if (answer->omits_addresses)
		omit_addresses(dictionary->names);
	answer->source = (struct source){
		.dictionary = dictionary,
		.copier = copier_between(answer->profile, dictionary->names),
		.sums = allocate_at_once(sum_count, sizeof(struct sum)),
		.keys = answer->query.keep_times || answer_needs_threads(answer) ||
	                                profile_types[answer->query.type].keeps_rows
	                        ? allocate(sum_count, sizeof(struct sum_key))
	                        : NULL,
		.sum_count = sum_count,
		.stacks = allocate(sum_count, sizeof(uint32_t)),
		.selections = allocate(label_sets, 1),
	};
	answer->source.copier.sums_addresses = answer->query.sum_addresses;
}

/* Gives back the dictionary. */
static struct dictionary *source_deinit(struct source *source)
{
	struct dictionary *dictionary = source->dictionary;

	copier_deinit(&source->copier);
	free(source->sums);
	free(source->keys);
	free(source->stacks);
	free(source->selections);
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
	buffer_deinit(&answer->attributes);
	profile_destroy(answer->near_names);
}

static void preallocate(struct answer *answer)
{
	const struct source *source = &answer->source;
	struct profile *profile = answer->profile;
	struct buffer *stacks = &profile->stacks.arena;
	struct buffer *frames = &profile->frames.arena;
	size_t filled = 0;

	for (size_t i = 0; i < source->sum_count; i++)
		filled += source->sums[i].count != 0;

	/* Reserve for later dictionaries too: huge pages cannot be remapped, so growing copies. */
	size_t doubled = MIN(2 * filled, answer->query.max_bytes / 4 / USUAL_STACK_SIZE);
	if (answer->spans_dictionaries && doubled > filled) {
		filled = doubled;
		if (!answer->query.sum_addresses)
			RESERVE_AT_ONCE(frames->data, frames->size, frames->capacity,
			                MIN(source->dictionary->names->frames.arena.size * 5 / 4,
			                    filled * USUAL_STACK_SIZE / 4));
	}
	RESERVE_AT_ONCE(profile->rows.items, profile->rows.count, profile->rows.capacity, filled);
	RESERVE_AT_ONCE(stacks->data, stacks->size, stacks->capacity, filled * USUAL_STACK_SIZE);
}

static struct dictionary *finish_source(struct answer *answer)
{
	if (answer->profile->rows.count == 0 && !selector_labels(answer->query.selector) &&
	    !answer->is_budgeted)
		preallocate(answer);
	answer_flush_sums(answer);
	if (answer->source.dictionary && answer->profile->rows.count == 0)
		near_names_add(&answer->near_names, answer->query.selector,
		               answer->source.dictionary->names);
	return source_deinit(&answer->source);
}

void answer_use(struct answer *answer, struct dictionary *dictionary)
{
	dictionary_destroy(finish_source(answer));
	if (dictionary)
		source_init(answer, dictionary);
}

/* Rounds to the steps whose middle is in the range, so adjacent ranges share and skip no step. */
static struct span nearest_steps(struct span range, int64_t step)
{
	return (struct span){(range.start + step / 2 - 1) / step * step,
	                     (range.end + step / 2 - 1) / step * step};
}

static void note_rounding(struct answer *answer, const struct block_key *key, struct span rounded)
{
	struct span asked = answer->query.range;
	int64_t step = block_level(key).step;
	struct span around = {asked.start / step * step, (asked.end + step - 1) / step * step};

	if (span_is_empty(rounded))
		profile_format_note(
			answer->profile,
			"samples of this age are kept in steps of %s: widen the range to %s",
			format_duration(step).text, format_span(around).text);
	else if ((asked.start % step && span_holds(key->span, asked.start)) ||
	         (asked.end % step && span_holds(key->span, asked.end)))
		profile_format_note(answer->profile,
		                    "samples of this age are kept in steps of %s, so the range "
		                    "was rounded to the nearest",
		                    format_duration(step).text);
	else
		return;
	answer->profile->info.resolution = MAX(answer->profile->info.resolution, step);
}

static int add_head(struct answer *answer, const struct block *head, struct span range,
                    struct error *error)
{
	struct profile_info *info = &answer->profile->info;
	const struct profile *names = answer->source.dictionary->names;

	if (!block_level(&head->key).is_exact) {
		if (selector_labels(answer->query.selector) & THREAD_LABELS)
			return fail(error, -ERANGE,
			            "the samples of %s were rolled up, which drops thread ids and "
			            "CPUs: select by --pid or --thread, ask for a later range, or "
			            "raise exact_age in [history]",
			            format_span(head->key.span).text);
		info->dropped_labels |= THREAD_LABELS;
		if (trace_ids_are_set(&answer->selector.labels.ids))
			profile_add_note(
				answer->profile,
				"older samples were rolled up, and have no trace ids: raise "
				"exact_age in [history] to keep them for longer");
		else if (answer->query.keep_threads)
			profile_add_note(
				answer->profile,
				"older samples were rolled up, and have no thread ids or CPUs");
	}
	info->resolution = MAX(info->resolution, block_level(&head->key).step);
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

static int refuse(const struct answer *answer, struct error *error)
{
	if (answer->query.is_short_of_memory)
		*answer->query.is_short_of_memory = answer->has_lowered_ceiling;
	return fail(error, -E2BIG,
	            "the range has too many samples to give each with its time: ask for a shorter "
	            "range or fewer processes, or for a format that sums, like folded%s",
	            answer->has_lowered_ceiling ? "; or " RAISE_THE_CEILING : "");
}

int answer_add(struct answer *answer, struct block_reader *reader, struct error *error)
{
	const struct block_key *key = &reader->head.key;
	struct span range = answer->query.range;

	if (!block_level(key).is_exact) {
		range = nearest_steps(range, block_level(key).step);
		note_rounding(answer, key, range);
	}
	if (span_is_empty(span_intersection(range, key->span)))
		return 0;
	TRY(add_head(answer, &reader->head, range, error));
	answer_sum_rows(answer, reader, range);
	if (!answer_exceeds(answer, answer->query.max_bytes))
		return 0;
	/* In a small memory slot, do not downsample: the caller retries in the large one. */
	if (answer->query.keep_times || budget_slot_is_small())
		return refuse(answer, error);

	struct dictionary *dictionary = finish_source(answer);
	answer_downsample(answer);
	source_init(answer, dictionary);
	return 0;
}

static int compare_spans(const void *left, const void *right)
{
	return COMPARE(((const struct span *)left)->start, ((const struct span *)right)->start);
}

/*
 * A page's release is a negative row, perhaps from another dictionary than the page's own row. So
 * the rows are summed here, and those that cancel out are dropped.
 */
static void drop_released(struct answer *answer)
{
	struct profile *profile = answer->profile;
	size_t kept = 0;

	profile_sum_rows(profile,
	                 answer->query.keep_times ? MAX(answer->query.step, MILLISECOND) : 0);
	for (size_t i = 0; i < profile->rows.count; i++)
		if (profile->rows.items[i].weight > 0 && profile->rows.items[i].count > 0)
			profile->rows.items[kept++] = profile->rows.items[i];
	profile->rows.count = kept;
	if (answer->has_exited_pages)
		profile_add_note(
			profile,
			answer_keeps_exited(answer)
				? "processes that exited within the range count as they were at "
				  "their end"
				: "processes that exited within the range are left out, unless "
				  "they were killed: select them by --pid or --comm");
}

struct profile *answer_finish(struct answer *answer)
{
	struct span_list *passes = &answer->passes;
	int64_t sampled = 0;

	answer_use(answer, NULL);
	if (answer->query.type == PROFILE_RSS)
		drop_released(answer);
	sort_array(passes->items, passes->count, sizeof(*passes->items), compare_spans);
	for (size_t i = 0; i < passes->count; i++) {
		profile_cover(answer->profile, passes->items[i]);
		sampled += passes->items[i].end - passes->items[i].start;
	}

	int64_t repeated = sampled - profile_duration(answer->profile);
	if (repeated >= NOTEWORTHY_OVERLAP)
		profile_format_note(answer->profile,
		                    "the clock was set back, so this range holds %s more of "
		                    "samples than it is long",
		                    format_duration(repeated / MILLISECOND * MILLISECOND).text);
	if (answer->profile->rows.count == 0)
		near_names_note(answer->near_names, answer->query.selector, answer->profile);
	if (answer->profile->rows.count == 0 && answer->selector.labels.wanted.count)
		profile_add_note(answer->profile, UNLISTED_LABELS_NOTE);
	answer->profile->info.is_damaged |= answer->has_unknown_labelled_stacks;
	if (answer->has_unknown_labelled_stacks)
		profile_add_note(answer->profile,
		                 "part of history is damaged: some stacks count as lost");
	if (answer->query.passes) {
		*answer->query.passes = *passes;
		*passes = (struct span_list){0};
	}
	return TAKE(answer->profile);
}
