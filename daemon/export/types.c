#include "export/types.h"

#include <string.h>

#include "base/memory.h"
#include "options/completion.h"

const struct export_type_info export_types[EXPORT_TYPE_COUNT] = {
	/* A sample may wait 5 s for its files. */
	[EXPORT_CPU] = {PROFILE_CPU, 6 * SECOND},
	/* A wait that goes on is found by a sweep, and on a large host those are 30 s apart. */
	[EXPORT_OFFCPU] = {PROFILE_OFFCPU, 45 * SECOND},
	/* Likewise for the check of which pages are still resident. */
	[EXPORT_RSS] = {PROFILE_RSS, 45 * SECOND},
};

static const char *name_of(int type)
{
	return profile_types[export_types[type].type].name;
}

static int read_types(const struct option_spec *spec, const char *text, void *field,
                      struct error *error)
{
	AUTO_FREE char *copy = copy_text(text);
	uint32_t types = 0;

	for (char *word, *rest = copy; (word = strsep(&rest, ", "));) {
		int type = 0;
		while (type < EXPORT_TYPE_COUNT && strcasecmp(word, name_of(type)) != 0)
			type++;
		if (type < EXPORT_TYPE_COUNT)
			types |= 1U << type;
		else if (*word)
			return fail(error, -EINVAL,
			            "'%.100s' cannot be pushed: choose from cpu, offcpu, rss",
			            word);
	}
	*(uint32_t *)field = types;
	return 0;
}

static void complete_types(const struct option_spec *spec, struct completion *completion)
{
	for (int type = 0; type < EXPORT_TYPE_COUNT; type++)
		completion_offer(completion, name_of(type), NULL);
}

const struct option_type option_export_types = {read_types, .complete = complete_types};
