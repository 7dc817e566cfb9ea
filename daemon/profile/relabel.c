#include "profile/relabel.h"

void profile_relabel(struct profile *profile, enum label label, const char *text)
{
	AUTO_INTERN struct intern old = profile->label_sets;
	AUTO_FREE uint32_t *new_ids = allocate(old.count, sizeof(*new_ids));
	uint32_t value = profile_add_string(profile, text);
	size_t rows = profile->rows.count;

	profile->label_sets = (struct intern){0};
	profile_add_labels(profile, &(struct labels){0});
	for (size_t i = 0; i < rows + profile->totals.count; i++) {
		uint32_t *id = i < rows ? &profile->rows.items[i].labels
		                        : &profile->totals.items[i - rows].labels;
		if (!new_ids[*id]) {
			struct labels labels = *(struct labels *)intern_key(&old, *id);
			labels.value[label] = value;
			new_ids[*id] = profile_add_labels(profile, &labels);
		}
		*id = new_ids[*id];
	}
}
