#include "report/labels.h"

#include "options/completion.h"
#include "profile/quality.h"

#define SHORT_CONTAINER_ID 12

const char *const label_names[LABEL_COUNT] = {
	[LABEL_PID] = "pid",       [LABEL_TID] = "tid",
	[LABEL_CPU] = "cpu",       [LABEL_COMM] = "comm",
	[LABEL_THREAD] = "thread", [LABEL_CGROUP] = "cgroup",
	[LABEL_UNIT] = "unit",     [LABEL_CONTAINER] = "container",
	[LABEL_POD] = "pod",       [LABEL_HOST] = "host",
	[LABEL_STATE] = "state",   [LABEL_EXE] = "exe",
	[LABEL_BLOCK] = "block",   [LABEL_SERVICE] = "service",
};

static int add_root_key(struct root_keys *keys, const char *word, struct error *error)
{
	for (int label = 0; label < LABEL_COUNT; label++) {
		if (!label_names[label] || strcasecmp(label_names[label], word) != 0)
			continue;
		for (size_t i = 0; i < keys->count; i++)
			if (keys->keys[i] == (enum label)label)
				return 0;
		keys->keys[keys->count++] = label;
		return 0;
	}
	fail(error, 0, "'%.100s' is not known: choose from", word);
	for (int label = 0; label < LABEL_COUNT; label++)
		if (label_names[label])
			fail(error, 0, "%s %s,", error->message, label_names[label]);
	return fail(error, -EINVAL, "%s none", error->message);
}

static int read_root_keys(const struct option_spec *spec, const char *text, void *field,
                          struct error *error)
{
	struct root_keys *keys = field;
	AUTO_FREE char *words = copy_text(text);
	char *rest = words;

	keys->given = true;
	for (char *word; (word = strsep(&rest, ","));) {
		word += strspn(word, " ");
		if (strcasecmp(word, "none") != 0)
			TRY(add_root_key(keys, word, error));
	}
	return 0;
}

static void complete_root_keys(const struct option_spec *spec, struct completion *completion)
{
	completion_keep_through(completion, ",");
	for (int label = 0; label < LABEL_COUNT; label++)
		if (label_names[label])
			completion_offer(completion, label_names[label], NULL);
	completion_offer(completion, "none", NULL);
}

const struct option_type option_root_keys = {read_root_keys, NULL, complete_root_keys};

/* An id is shown after the name of what it identifies. */
static enum label name_beside(enum label key)
{
	return key == LABEL_PID ? LABEL_COMM : key == LABEL_TID ? LABEL_THREAD : key;
}

uint32_t root_keys_labels(const struct root_keys *keys)
{
	uint32_t labels = 0;

	for (size_t i = 0; i < keys->count; i++)
		labels |= LABEL_BIT(keys->keys[i]) | LABEL_BIT(name_beside(keys->keys[i]));
	return labels;
}

uint32_t profile_labels_in_use(const struct profile *profile)
{
	uint32_t labels = 0;

	for (uint32_t id = 1; id < profile->label_sets.count; id++)
		for (int label = 0; label < LABEL_COUNT; label++)
			if (profile_labels(profile, id)->value[label])
				labels |= LABEL_BIT(label);
	return labels;
}

struct root_keys root_keys_or_comm(const struct root_keys *keys, const struct profile *profile)
{
	if (keys->given)
		return *keys;
	bool has_comm = profile_labels_in_use(profile) & LABEL_BIT(LABEL_COMM);
	return (struct root_keys){{LABEL_COMM}, has_comm || !profile->info.foreign};
}

bool row_has_roots(const struct profile *profile, const struct row *row)
{
	const struct labels *labels = profile_labels(profile, row->labels);

	return labels->value[LABEL_PID] || labels->value[LABEL_COMM] ||
	       !stack_is_lost(profile, row->stack);
}

bool root_is_in_stack(const struct profile *profile, uint32_t label_set, enum label key)
{
	return !label_set && key == LABEL_COMM && profile->info.foreign;
}

void root_name(const struct profile *profile, uint32_t label_set, enum label key,
               char out[static ROOT_NAME_SIZE])
{
	const uint32_t *values = profile_labels(profile, label_set)->value;
	uint32_t value = values[key];

	if (!value || (key >= LABEL_FIRST_STRING && !*profile_string(profile, value))) {
		snprintf(out, ROOT_NAME_SIZE, "[no %s]", label_names[key]);
	} else if (key == LABEL_CPU) {
		snprintf(out, ROOT_NAME_SIZE, "cpu%u", value - 1);
	} else if (key < LABEL_FIRST_STRING) {
		const char *name = profile_string(profile, values[name_beside(key)]);
		snprintf(out, ROOT_NAME_SIZE, "%s-%u", *name ? name : label_names[key], value);
	} else {
		const char *name = profile_string(profile, value);
		bool is_id = key == LABEL_CONTAINER && !name[strspn(name, "0123456789abcdef")];
		snprintf(out, ROOT_NAME_SIZE, "%.*s", is_id ? SHORT_CONTAINER_ID : EMBER_MAX_NAME,
		         name);
	}
}
