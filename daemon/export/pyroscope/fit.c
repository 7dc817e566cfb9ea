#include "export/pyroscope/fit.h"

#include "export/exporter.h"
#include "profile/downsample.h"
#include "profile/merge.h"
#include "report/roots.h"
#include "report/write/pprof.h"

/* Each round cuts a little extra, since the rare stacks that it drops may be short ones. */
#define MARGIN 0.9

/* The share of the profile that would fit; 1 or more for all of it. */
static double share_that_fits(const struct profile *profile, const struct root_keys *roots)
{
	AUTO_BUFFER struct buffer bytes = {0};
	size_t stacks = pprof_encode(profile, &(struct pprof_options){.roots = *roots}, &bytes);

	return MIN((double)pyroscope_limits.max_batch_rows / MAX(stacks, 1),
	           (double)pyroscope_limits.max_batch_size / bytes.size);
}

void pyroscope_fit(struct profile *profile, struct root_keys *by)
{
	struct root_keys roots = root_keys_or_comm(by, profile);

	for (double share; (share = share_that_fits(profile, &roots)) < 1 &&
	                   profile_drop_stacks(profile, share * MARGIN);)
		profile_add_note(profile, "the rarest stacks count as [over budget], to keep "
		                          "within Pyroscope's limits");
	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row *row = &profile->rows.items[i];
		if (row_has_roots(profile, row))
			row->stack = profile_add_roots(profile, row, &roots);
		row->labels = 0;
	}
	profile_sum_rows(profile, 0);
	*by = (struct root_keys){.given = true};
}
