#include "profile/near_names.h"

#include <ctype.h>

#include "base/text.h"
#include "profile/merge.h"
#include "profile/service.h"

#define MAX_LABEL_SETS 16384
#define MAX_LISTED 5
#define MAX_LENGTH 80
#define MIN_PART 3
#define FAR INT32_MAX

void near_names_add(struct profile **known, const struct selector *selector,
                    const struct profile *names)
{
	uint32_t tested = selector_labels(selector) & UINT32_MAX << LABEL_FIRST_STRING;

	if (selector->pids.count)
		tested |= 1U << LABEL_ANCESTORS;
	if (!tested)
		return;
	if (tested & 1U << LABEL_COMM)
		tested |= 1U << LABEL_EXE;
	tested |= !!selector->container << LABEL_CONTAINER_NAME |
	          !!selector->pod << LABEL_POD_NAME | (selector->service ? SERVICE_LABELS : 0);
	*known = *known ?: profile_create(PROFILE_OTHER);

	AUTO_COPIER struct copier copier = copier_between(*known, names);
	for (uint32_t id = 1; id < names->label_sets.count; id++) {
		if ((*known)->label_sets.count > MAX_LABEL_SETS)
			return;
		copier_some_labels(&copier, id, tested);
	}
}

struct word {
	char text[MAX_LENGTH + 1];
};

/* The part of a name that people remember, in lower case and without a pattern's anchors. */
static struct word core_of(const char *name, enum label label)
{
	struct word word = {0};
	size_t length = 0;

	if (label == LABEL_CGROUP && *text_basename(name))
		name = text_basename(name);

	const char *end = label == LABEL_UNIT || label == LABEL_CGROUP ? strrchr(name, '.') : NULL;
	for (; *name && name != end && length < MAX_LENGTH; name++)
		if (!strchr("^$\\", *name))
			word.text[length++] = tolower((unsigned char)*name);
	return word;
}

/* The least edit distance from `wanted` to any prefix of `name`. A transposition is one edit. */
static int edits_to_prefix(const char *wanted, const char *name)
{
	uint8_t edits[MAX_LENGTH + 1][MAX_LENGTH + 1];
	size_t rows = strlen(wanted);
	int least = FAR;

	for (size_t column = 0; column <= strlen(name); column++) {
		edits[0][column] = column;
		for (size_t row = 1; row <= rows; row++) {
			int best = edits[row - 1][column] + 1;
			if (column > 0)
				best = MIN(MIN(best, edits[row][column - 1] + 1),
				           edits[row - 1][column - 1] +
				                   (wanted[row - 1] != name[column - 1]));
			if (row > 1 && column > 1 && wanted[row - 1] == name[column - 2] &&
			    wanted[row - 2] == name[column - 1])
				best = MIN(best, edits[row - 2][column - 2] + 1);
			edits[row][column] = best;
		}
		least = MIN(least, edits[rows][column]);
	}
	return least;
}

static int distance(const char *wanted, const char *name)
{
	int length = strlen(wanted);
	int extra = abs((int)strlen(name) - length);

	if (length < MIN_PART)
		return text_equal(wanted, name) ? 0 : FAR;
	/* The kernel truncates process and thread names, so either name may contain the other. */
	if (strstr(name, wanted) || (strlen(name) > MIN_PART && strstr(wanted, name)))
		return extra;

	int edits = edits_to_prefix(wanted, name);
	return edits <= MIN(length / 4, 3) ? edits * MAX_LENGTH + extra : FAR;
}

struct candidate {
	int distance;
	const char *name;
};

static int nearest_first(const void *left, const void *right)
{
	const struct candidate *one = left;
	const struct candidate *other = right;

	return COMPARE(one->distance, other->distance) ?: strcmp(one->name, other->name);
}

/* One name that the user gave, and a selector that tests only that name. */
struct wanted_name {
	enum label label;
	const char *option, *text;
	struct selector alone;
};

static void add_name(struct intern *names, const char *name)
{
	if (*name)
		intern_add(names, name, strlen(name));
}

static void note_one(const struct profile *known, const struct wanted_name *wanted,
                     struct profile *profile)
{
	struct word core = core_of(wanted->text, wanted->label);
	AUTO_INTERN struct intern names = {.holds_text = true};
	enum label other = wanted->label == LABEL_COMM ? LABEL_EXE : label_naming(wanted->label);

	for (uint32_t id = 1; id < known->label_sets.count; id++) {
		const uint32_t *labels = profile_labels(known, id)->value;
		if (selector_matches(&wanted->alone, known, id))
			return;
		add_name(&names, profile_string(known, labels[wanted->label]));
		add_name(&names, wanted->label == LABEL_SERVICE
		                         ? service_of(known, id).text
		                         : profile_string(known, labels[other]));
	}

	AUTO_FREE struct candidate *candidates = allocate(names.count, sizeof(*candidates));
	size_t count = 0;
	for (uint32_t id = 0; id < names.count; id++) {
		const char *name = intern_key(&names, id);
		candidates[count] = (struct candidate){
			distance(core.text, core_of(name, wanted->label).text), name};
		count += candidates[count].distance != FAR;
	}
	if (count == 0)
		return;
	sort_array(candidates, count, sizeof(*candidates), nearest_first);

	AUTO_BUFFER struct buffer list = {0};
	for (size_t i = 0; i < MIN(count, MAX_LISTED); i++) {
		buffer_append(&list, ", ", i ? 2 : 0);
		buffer_append(&list, candidates[i].name, strlen(candidates[i].name));
	}
	profile_format_note(profile, "nothing matches --%s %.200s: the nearest name%s %s",
	                    wanted->option, wanted->text, count > 1 ? "s are" : " is",
	                    buffer_text(&list));
}

/* A server's first process often leaves all the work to those that it has forked. */
static void note_children(const struct profile *known, const struct selector *selector,
                          struct profile *profile)
{
	for (uint32_t id = 1; !selector->has_children && id < known->label_sets.count; id++) {
		if (descends_from(&selector->pids, known, profile_labels(known, id))) {
			profile_add_note(profile,
			                 "nothing matches --pid, but its children have samples: "
			                 "add --children");
			return;
		}
	}
}

void near_names_note(const struct profile *known, const struct selector *selector,
                     struct profile *profile)
{
	const struct wanted_name names[] = {
		{LABEL_COMM, "comm", selector->comm.text, {.comm = selector->comm}},
		{LABEL_THREAD, "thread", selector->thread.text, {.thread = selector->thread}},
		{LABEL_UNIT, "unit", selector->unit, {.unit = selector->unit}},
		{LABEL_CONTAINER,
	         "container",
	         selector->container,
	         {.container = selector->container}},
		{LABEL_POD, "pod", selector->pod, {.pod = selector->pod}},
		{LABEL_NAMESPACE,
	         "namespace",
	         selector->namespace,
	         {.namespace = selector->namespace}},
		{LABEL_SERVICE, "service", selector->service, {.service = selector->service}},
		{LABEL_CGROUP, "cgroup", selector->cgroup, {.cgroup = selector->cgroup}},
	};

	for (size_t i = 0; known && i < ARRAY_LENGTH(names); i++)
		if (names[i].text)
			note_one(known, &names[i], profile);
	if (known)
		note_children(known, selector, profile);
}

void note_near_names(struct profile *profile, const struct selector *selector,
                     const struct profile *names)
{
	AUTO(profile_destroy) struct profile *known = NULL;

	if (profile->rows.count > 0)
		return;
	near_names_add(&known, selector, names);
	near_names_note(known, selector, profile);
}
