/*
 * Keeps an answer within its memory limit. Stored stacks share their prefixes and copied ones do
 * not, so an answer can be far larger than its dictionary.
 */
#include "model/budget.h"
#include "profile/downsample.h"
#include "profile/merge.h"
#include "store/answer.h"

#define INDEX_BYTES_PER_STACK 32

void answer_apply_budget(struct answer *answer)
{
	/* A summed answer may reach twice `max_bytes`, and downsampling then copies it. */
	size_t most = budget_answer_slot() / (answer->query.keep_times ? 4 : 8);

	answer->is_budgeted = budget_ceiling() && most < 4 * answer->query.max_bytes;
	answer->has_lowered_ceiling = most < answer->query.max_bytes;
	answer->query.max_bytes = MIN(answer->query.max_bytes, most);
}

static uint32_t copy_within(struct answer *answer, struct pair pair, size_t bytes)
{
	struct profile *profile = answer->profile;

	if (labelled_stack_is_lost(pair) || answer->query.omit_stacks ||
	    profile_memory(profile) < bytes)
		return source_copy_stack(&answer->source, pair);
	if (!answer->over_budget) {
		answer->over_budget = profile_over_budget_stack(profile);
		profile_note_dropped_stacks(profile);
	}
	return answer->over_budget;
}

uint32_t answer_copy_stack(struct answer *answer, struct pair pair)
{
	size_t ceiling = answer->query.max_bytes;

	if (!answer->is_budgeted)
		return source_copy_stack(&answer->source, pair);
	/* An answer with times is never downsampled, so half of it is left for the rows. */
	return copy_within(answer, pair, answer->query.keep_times ? ceiling / 2 : 2 * ceiling);
}

static int heaviest_first(const void *left, const void *right, void *context)
{
	const struct sum *sums = context;

	return COMPARE(sums[*(const uint32_t *)right].weight, sums[*(const uint32_t *)left].weight);
}

/* An upper bound on the bytes that copying these stacks takes, with the tables' spare capacity. */
static size_t size_of_stacks(const struct dictionary *dictionary, const uint32_t *ids, size_t count)
{
	AUTO_FREE uint32_t *depths = allocate(dictionary->nodes.count, sizeof(*depths));
	size_t frames = 0;

	for (size_t id = 1; id < dictionary->nodes.count; id++)
		depths[id] = depths[dictionary->nodes.items[id].first] + 1;
	for (size_t i = 0; i < count; i++)
		frames += depths[dictionary->labelled_stacks.items[ids[i]].second];
	return (frames * sizeof(uint32_t) + count * INDEX_BYTES_PER_STACK) * 3 / 2 +
	       2 * profile_memory(dictionary->names);
}

void answer_copy_stacks(struct answer *answer, uint32_t *ids, size_t count)
{
	struct source *source = &answer->source;
	size_t ceiling = answer->query.max_bytes;
	/* Each dictionary gets a share, or a range's later part would have no stacks. */
	size_t limit = answer->query.keep_times
	                       ? ceiling / 2
	                       : MIN(profile_memory(answer->profile), ceiling * 3 / 2) + ceiling;

	if (count == 0 || !answer->is_budgeted ||
	    profile_memory(answer->profile) * 3 / 2 +
	                    size_of_stacks(source->dictionary, ids, count) <
	            limit) {
		source_copy_stacks(source, ids, count);
		return;
	}
	qsort_r(ids, count, sizeof(*ids), heaviest_first, source->sums);
	for (size_t i = 0; i < count; i++)
		source->stacks[ids[i]] = copy_within(
			answer, source->dictionary->labelled_stacks.items[ids[i]], limit);
}

bool answer_exceeds(const struct answer *answer, size_t bytes)
{
	return profile_memory(answer->profile) + intern_memory(&answer->other_keys) > bytes;
}

void omit_addresses(struct profile *names)
{
	for (uint32_t id = 1; id < names->frames.count; id++) {
		struct frame frame = *profile_frame(names, id);
		frame.address = 0;
		/* Keep the lines that profile-guided builds need, since those use long ranges. */
		if (!frame_has_start_line(&frame))
			frame.line = frame.generation = 0;
		profile_set_frame(names, id, &frame);
	}
}

static void compact(struct profile *profile, const char *note)
{
	profile_compact(profile);
	profile_sum_rows(profile, 0);
	profile_add_note(profile, note);
	profile->rows.items =
		reallocate(profile->rows.items, profile->rows.count, sizeof(struct row));
	profile->rows.capacity = profile->rows.count;
}

/* Addresses go first, since most outputs show only functions. */
void answer_downsample(struct answer *answer)
{
	struct profile *profile = answer->profile;

	intern_deinit(&answer->other_keys);
	answer->first_rows.count = answer->other_rows.count = 0;
	answer->over_budget = 0;
	if (!answer->omits_addresses) {
		answer->omits_addresses = true;
		omit_addresses(profile);
		compact(profile, "this range has very many stacks, so addresses were left out: "
		                 "--lines needs a shorter one");
	}
	if (answer->is_budgeted)
		profile_fit(profile, answer->query.max_bytes * 3 / 4);
	while (!answer->is_budgeted && answer_exceeds(answer, answer->query.max_bytes / 2) &&
	       profile_drop_stacks(profile, 0.5)) {
		size_t before = profile->rows.count;
		compact(profile,
		        "this range has too many stacks for one answer, so the rarest count as "
		        "[over budget]: ask for a shorter range or fewer processes");
		if (profile->rows.count >= before)
			break;
	}
	for (size_t i = 0; i < profile->rows.count; i++)
		answer_find_row(answer, &profile->rows.items[i], i);
}
