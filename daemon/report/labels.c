#include "report/labels.h"

#include "base/text.h"
#include "model/resource.h"
#include "options/completion.h"
#include "profile/quality.h"
#include "profile/row_labels.h"
#include "profile/service.h"

#define CUSTOM_PREFIX "label:"

const char *const label_names[LABEL_COUNT] = {
	[LABEL_PID] = "pid",
	[LABEL_TID] = "tid",
	[LABEL_CPU] = "cpu",
	[LABEL_COMM] = "comm",
	[LABEL_THREAD] = "thread",
	[LABEL_CGROUP] = "cgroup",
	[LABEL_UNIT] = "unit",
	[LABEL_CONTAINER] = "container",
	[LABEL_POD] = "pod",
	[LABEL_HOST] = "host",
	[LABEL_STATE] = "state",
	[LABEL_EXE] = "exe",
	[LABEL_BLOCK] = "block",
	[LABEL_SERVICE] = "service",
	[LABEL_NAMESPACE] = "namespace",
	[LABEL_POD_NAME] = "pod_name",
	[LABEL_CONTAINER_NAME] = "container_name",
	[LABEL_WORKLOAD] = "workload",
};

static const char *const resource_keys[] = {FILE_KEY, LOCK_KEY};

static int parse_root_key(const char *word, struct root_key *ret, struct error *error)
{
	if (strncasecmp(word, CUSTOM_PREFIX, strlen(CUSTOM_PREFIX)) == 0) {
		word += strlen(CUSTOM_PREFIX);
		if (!*word || strlen(word) > LONGEST_LABEL_KEY)
			return fail(error, -EINVAL,
			            "a label's key has 1 to %d bytes: write it like label:tenant",
			            LONGEST_LABEL_KEY);
		ret->label = LABEL_CUSTOM;
		text_clean(ret->custom, sizeof(ret->custom), word, strlen(word));
		return 0;
	}
	for (size_t i = 0; i < ARRAY_LENGTH(resource_keys); i++) {
		if (strcasecmp(resource_keys[i], word) != 0)
			continue;
		ret->label = LABEL_CUSTOM;
		snprintf(ret->custom, sizeof(ret->custom), "%s", resource_keys[i]);
		return 0;
	}
	for (ret->label = 0; ret->label < LABEL_COUNT; ret->label++)
		if (label_names[ret->label] && strcasecmp(label_names[ret->label], word) == 0)
			return 0;
	fail(error, 0, "'%.100s' is not known: choose from", word);
	for (int label = 0; label < LABEL_COUNT; label++)
		if (label_names[label])
			fail(error, 0, "%s %s,", error->message, label_names[label]);
	return fail(error, -EINVAL, "%s " FILE_KEY ", " LOCK_KEY ", " CUSTOM_PREFIX "KEY, none",
	            error->message);
}

static int add_root_key(struct root_keys *keys, const char *word, struct error *error)
{
	struct root_key key = {0};

	TRY(parse_root_key(word, &key, error));
	for (size_t i = 0; i < keys->count; i++)
		if (keys->keys[i].label == key.label &&
		    text_equal(keys->keys[i].custom, key.custom))
			return 0;
	if (keys->count == ARRAY_LENGTH(keys->keys))
		return fail(error, -EINVAL, "there are too many keys: give at most %zu",
		            keys->count);
	keys->keys[keys->count++] = key;
	return 0;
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
	for (size_t i = 0; i < ARRAY_LENGTH(resource_keys); i++)
		completion_offer(completion, resource_keys[i], NULL);
	completion_offer(completion, CUSTOM_PREFIX, NULL);
	completion_offer(completion, "none", NULL);
}

const struct option_type option_root_keys = {read_root_keys, NULL, complete_root_keys};

uint32_t root_keys_labels(const struct root_keys *keys)
{
	uint32_t labels = 0;

	for (size_t i = 0; i < keys->count; i++)
		labels |= LABEL_BIT(keys->keys[i].label) |
		          LABEL_BIT(label_naming(keys->keys[i].label)) |
		          (keys->keys[i].label == LABEL_SERVICE ? SERVICE_LABELS : 0);
	return labels;
}

uint32_t profile_labels_in_use(const struct profile *profile)
{
	uint32_t labels = profile->attributes.size ? LABEL_BIT(LABEL_CUSTOM) : 0;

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
	return (struct root_keys){{{LABEL_COMM}}, has_comm || !profile->info.foreign};
}

bool row_has_roots(const struct profile *profile, const struct row *row)
{
	const struct labels *labels = profile_labels(profile, row->labels);

	return labels->value[LABEL_PID] || labels->value[LABEL_COMM] ||
	       !stack_is_lost(profile, row->stack);
}

bool root_is_in_stack(const struct profile *profile, uint32_t label_set, const struct root_key *key)
{
	return !label_set && key->label == LABEL_COMM && profile->info.foreign;
}

const char *root_key_title(const struct root_key *key)
{
	return label_names[key->label] ?: key->custom;
}

void root_keys_promote(const struct root_keys *keys, struct profile *profile)
{
	const char *names[ARRAY_LENGTH(keys->keys) + 1] = {0};

	for (size_t i = 0; i < keys->count; i++)
		names[i] = keys->keys[i].custom;
	for (size_t i = 0; i < profile->rows.count; i++)
		row_promote_attributes(profile, &profile->rows.items[i], names);
}

void root_name(const struct profile *profile, uint32_t label_set, const struct root_key *root,
               char out[static ROOT_NAME_SIZE])
{
	const uint32_t *values = profile_labels(profile, label_set)->value;
	enum label key = root->label;
	uint32_t value = key >= LABEL_FIRST_STRING ? name_or_id(values, key) : values[key];
	AUTO_FREE char *custom =
		key == LABEL_CUSTOM ? key_values_find(profile_string(profile, value), root->custom)
				    : NULL;
	AUTO_FREE char *unread =
		key == LABEL_CUSTOM ? key_values_find(profile_string(profile, value), UNREAD_KEY)
				    : NULL;

	if (custom && *custom) {
		snprintf(out, ROOT_NAME_SIZE, "%s", custom);
	} else if (unread) {
		snprintf(out, ROOT_NAME_SIZE, "[unknown %s]", root_key_title(root));
	} else if (key == LABEL_SERVICE && (value || values[LABEL_COMM])) {
		snprintf(out, ROOT_NAME_SIZE, "%s", service_of(profile, label_set).text);
	} else if (!value || key == LABEL_CUSTOM ||
	           (key >= LABEL_FIRST_STRING && !*profile_string(profile, value))) {
		snprintf(out, ROOT_NAME_SIZE, "[no %s]", root_key_title(root));
	} else if (key == LABEL_CPU) {
		snprintf(out, ROOT_NAME_SIZE, "cpu%u", value - 1);
	} else if (key < LABEL_FIRST_STRING) {
		const char *name = profile_string(profile, values[label_naming(key)]);
		snprintf(out, ROOT_NAME_SIZE, "%s-%u", *name ? name : label_names[key], value);
	} else {
		const char *name = profile_string(profile, value);
		snprintf(out, ROOT_NAME_SIZE, "%.*s",
		         key == LABEL_CONTAINER ? container_shown_length(name) : EMBER_MAX_NAME,
		         name);
	}
}
