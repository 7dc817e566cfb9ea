#include "report/comments.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

/* Each comment ends in ')': a reader of folded stacks would take a final number for a count. */
#define RUNS_START "whole runs of a command ("
#define LOSSES_START "lost host-wide, in samples and weight ("
#define LARGEST 0x1p62

struct comments comments_of(const struct profile *profile)
{
	struct comments comments = {0};
	struct loss lost = profile_sum_losses(profile);

	if (profile->info.runs)
		snprintf(comments.items[comments.count++], sizeof(*comments.items),
		         RUNS_START "%u)", profile->info.runs);
	if (profile->losses.count)
		snprintf(comments.items[comments.count++], sizeof(*comments.items),
		         LOSSES_START "%.0f, %.0f)", MIN(lost.count, LARGEST),
		         MIN(lost.weight, LARGEST));
	return comments;
}

/* Reads "12, 34)". */
static bool read_numbers(const char *text, int64_t *numbers, size_t count)
{
	AUTO_FREE char *copy = copy_text(text);
	char *rest = copy;

	for (size_t i = 0; i < count; i++) {
		const char *word = strsep(&rest, i + 1 < count ? "," : ")");
		if (!rest || !parse_integer(word + strspn(word, " "), &numbers[i]) ||
		    numbers[i] < 0)
			return false;
	}
	return true;
}

bool comment_read(struct profile *profile, const char *text)
{
	int64_t numbers[2];

	if (text_starts_with(text, RUNS_START) &&
	    read_numbers(text + strlen(RUNS_START), numbers, 1)) {
		/* Files that were joined end to end have one such comment each. */
		profile->info.runs += numbers[0];
		return true;
	}
	if (!text_starts_with(text, LOSSES_START) ||
	    !read_numbers(text + strlen(LOSSES_START), numbers, 2))
		return false;
	profile_add_loss(profile, (struct loss){0, GAP_LOST_UNSTATED, numbers[0], numbers[1]});
	return true;
}
