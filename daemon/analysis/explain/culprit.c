#include "analysis/explain/culprit.h"

#include <math.h>

/* A candidate's least share of the growth. Above a half, so that all lie on one call path. */
#define MOST_OF_IT 0.6
/* A function is new if it had less than this part of its time before. */
#define NEW_SHARE 0.25

void suspects_deinit(struct suspects *suspects)
{
	intern_deinit(&suspects->names);
	free(suspects->all.items);
	free(suspects->touched.items);
	for (size_t i = 0; i < ARRAY_LENGTH(suspects->sources); i++) {
		own_frames_deinit(&suspects->sources[i].own);
		free(suspects->sources[i].names);
	}
}

void suspects_clear(struct suspects *suspects)
{
	for (size_t i = 0; i < suspects->touched.count; i++)
		suspects->all.items[suspects->touched.items[i]] = (struct suspect){0};
	suspects->touched.count = 0;
	suspects->whole = (struct amount){0};
}

void suspects_add(struct suspects *suspects, const struct profile *profile, bool is_before,
                  struct stack stack, double value, double count)
{
	typeof(*suspects->sources) *source = &suspects->sources[is_before];
	double variance = value * value / fmax(count, 1);
	struct amount amount = is_before ? (struct amount){0, 0, value, variance}
	                                 : (struct amount){value, variance};

	if (!source->names)
		*source = (typeof(*source)){own_frames_of(profile),
		                            allocate(profile->strings.count, sizeof(uint32_t))};
	amount_add(&suspects->whole, &amount);
	suspects->stacks++;
	for (size_t depth = 0; depth < stack.depth; depth++) {
		const struct frame *frame = profile_frame(profile, stack.frames[depth]);
		if (frame->kind == FRAME_MARKER)
			continue;
		if (!source->names[frame->name]) {
			const char *name = profile_string(profile, frame->name);
			source->names[frame->name] =
				intern_add(&suspects->names, name, strlen(name)) + 1;
			if (suspects->all.count < suspects->names.count)
				VECTOR_PUSH(suspects->all, (struct suspect){0});
		}
		struct suspect *suspect = &suspects->all.items[source->names[frame->name] - 1];
		if (suspect->last_stack == suspects->stacks)
			continue;
		if (!suspect->own)
			VECTOR_PUSH(suspects->touched, source->names[frame->name] - 1);
		amount_add(&suspect->amount, &amount);
		suspect->depth_sum += amount.value * (double)depth;
		suspect->own = &source->own;
		suspect->frame = stack.frames[depth];
		suspect->last_stack = suspects->stacks;
	}
}

static double growth_of(struct amount amount)
{
	return amount.value - amount.before;
}

struct amount suspects_most_grown(const struct suspects *suspects)
{
	struct amount most = {0};

	for (size_t i = 0; i < suspects->touched.count; i++)
		if (growth_of(suspects->all.items[suspects->touched.items[i]].amount) >
		    growth_of(most))
			most = suspects->all.items[suspects->touched.items[i]].amount;
	return most;
}

static const struct frame *frame_of(const struct suspect *suspect)
{
	return profile_frame(suspect->own->profile, suspect->frame);
}

static const char *name_of(const struct suspect *suspect)
{
	return profile_string(suspect->own->profile, frame_of(suspect)->name);
}

/* An offset in a stripped file tells less than any name. */
static int rank_of(const struct suspect *suspect)
{
	return frame_is_unnamed(frame_of(suspect)) ? 0 : frame_rank(suspect->own, suspect->frame);
}

static int best_and_deepest_first(const void *left, const void *right)
{
	const struct suspect *one = left, *other = right;

	return COMPARE(rank_of(other), rank_of(one))
	               ?: COMPARE(other->depth_sum / other->amount.value,
	                          one->depth_sum / one->amount.value);
}

/* A caller with such a name tells how the thread waits, but not what for. */
static bool is_about_waiting(const char *name)
{
	static const char *const words[] = {"lock", "wait", "sleep", "sync"};

	for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
		if (strcasestr(name, words[i]))
			return true;
	return false;
}

static bool is_new(struct amount amount)
{
	return amount.before < NEW_SHARE * amount.value;
}

struct culprit suspects_name(struct suspects *suspects, bool is_wait)
{
	double least = MOST_OF_IT * growth_of(suspects_most_grown(suspects));
	AUTO_FREE struct suspect *chain = allocate(suspects->touched.count + 1, sizeof(*chain));
	size_t count = 0, caller = 1;

	for (size_t i = 0; i < suspects->touched.count && least > 0; i++)
		if (growth_of(suspects->all.items[suspects->touched.items[i]].amount) >= least)
			chain[count++] = suspects->all.items[suspects->touched.items[i]];
	if (!count)
		return (struct culprit){0};
	sort_array(chain, count, sizeof(*chain), best_and_deepest_first);
	while (rank_of(&chain[count - 1]) != rank_of(chain))
		count--;
	while (is_wait && caller + 1 < count && is_about_waiting(name_of(&chain[caller])))
		caller++;
	/* If old code calls new code, name the outermost new function as the caller. */
	while (!is_wait && !is_new(suspects->whole) && caller + 1 < count &&
	       is_new(chain[caller + 1].amount))
		caller++;
	return (struct culprit){name_of(chain), caller < count ? name_of(&chain[caller]) : NULL,
	                        chain->amount};
}

char *culprit_words(struct culprit culprit)
{
	if (culprit.caller)
		return format_text(" in %s, under %s", culprit.function, culprit.caller);
	return culprit.function ? format_text(" in %s", culprit.function) : copy_text("");
}
