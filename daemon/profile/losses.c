#include "profile/losses.h"

#include "base/text.h"
#include "profile/quality.h"

enum selection selector_classify(const struct selector *selector, const struct profile *profile,
                                 uint32_t label_set, bool is_lost)
{
	const uint32_t *labels = profile_labels(profile, label_set)->value;
	struct selector by_name = *selector;

	if (!is_lost || labels[LABEL_PID] || !selector_labels(selector))
		return selector_matches(selector, profile, label_set) ? SELECTION_IN
		                                                      : SELECTION_OUT;
	if (!labels[LABEL_COMM])
		return SELECTION_BESIDE;
	/* Downsampling drops pids, tids and CPUs before names, so match by the names alone. */
	by_name.pids.count = by_name.tids.count = by_name.cpus.count = 0;
	if (!selector_matches(&by_name, profile, label_set))
		return SELECTION_OUT;
	return selector_labels(&by_name) == selector_labels(selector) ? SELECTION_IN
	                                                              : SELECTION_BESIDE;
}

bool row_is_ownerless(const struct profile *profile, const struct row *row)
{
	const uint32_t *labels = profile_labels(profile, row->labels)->value;

	return !labels[LABEL_PID] && !labels[LABEL_COMM] && stack_is_lost(profile, row->stack);
}

void profile_set_row_aside(struct profile *to, const struct profile *from, struct row row)
{
	enum gap_reason reason = profile_frame(from, profile_stack(from, row.stack).frames[0])->gap;

	profile_add_loss(to, (struct loss){row.time, reason, row.count, row.weight});
}

bool profile_takes_total(struct profile *to, const struct selector *selector,
                         const struct profile *from, const struct total *total)
{
	const uint32_t *labels = profile_labels(from, total->labels)->value;
	/* The collector gives this name to the threads that did not fit in its table. */
	bool is_ownerless =
		!labels[LABEL_PID] &&
		text_equal(profile_string(from, labels[LABEL_COMM]), gap_marker(GAP_OVER_BUDGET));
	enum selection selection =
		selector_classify(selector, from, is_ownerless ? 0 : total->labels, is_ownerless);

	/* Totals are per thread, so they cannot be selected by a sample's labels. */
	if (label_selector_is_set(&selector->labels))
		return false;
	if (selection == SELECTION_BESIDE)
		profile_add_note(to, "the exact counts leave out threads that did not fit in their "
		                     "table, which may have been the selection's: select by --pid");
	return selection == SELECTION_IN;
}
