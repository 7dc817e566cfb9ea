#include "metadata/metadata.h"

#include "base/clock.h"
#include "base/text.h"

#define MAX_ENTRIES 4096
#define MAX_NAME 253 /* As in Kubernetes. */

static void destroy_entry(struct metadata *metadata, struct metadata_entry *entry)
{
	HASH_DEL(metadata->entries, entry);
#define FREE_FIELD(field) free(entry->field);
	METADATA_FIELDS(FREE_FIELD)
	free(entry);
}

void metadata_deinit(struct metadata *metadata)
{
	while (metadata->entries)
		destroy_entry(metadata, metadata->entries);
	free(metadata->originals.items);
}

static struct metadata_entry *find(const struct metadata *metadata, const char *id)
{
	struct metadata_entry *entry;

	HASH_FIND(hh, metadata->entries, id, strnlen(id, MAX_METADATA_ID), entry);
	return entry;
}

static struct metadata_entry *least_used(const struct metadata *metadata)
{
	struct metadata_entry *least = metadata->entries;

	for (struct metadata_entry *entry = least; entry; entry = entry->hh.next)
		if (entry->last_used < least->last_used)
			least = entry;
	return least;
}

struct metadata_entry *metadata_entry(struct metadata *metadata, const char *id)
{
	struct metadata_entry *entry = find(metadata, id);

	if (!entry) {
		entry = NEW(struct metadata_entry);
		memcpy(entry->id, id, strnlen(id, MAX_METADATA_ID));
		entry->last_used = INT64_MAX;
		HASH_ADD_STR(metadata->entries, id, entry);
		if (HASH_COUNT(metadata->entries) > MAX_ENTRIES)
			destroy_entry(metadata, least_used(metadata));
	}
	entry->last_used = monotonic_now();
	return entry;
}

static bool set_field(char **field, json_t *value)
{
	char clean[MAX_NAME + 1];

	text_clean(clean, sizeof(clean), json_string_value(value) ?: "", json_string_length(value));
	if (text_equal(*field ?: "", clean))
		return false;
	free(*field);
	*field = *clean ? copy_text(clean) : NULL;
	return true;
}

bool metadata_take(struct metadata *metadata, json_t *descriptions, enum metadata_source source)
{
	bool has_changed = false;
	json_t *fields;
	const char *id;

	json_object_foreach(descriptions, id, fields) {
		struct metadata_entry *entry = metadata_entry(metadata, id);
		if (source < entry->source)
			continue;
		entry->source = source;
#define SET_FIELD(field) has_changed |= set_field(&entry->field, json_object_get(fields, #field));
		METADATA_FIELDS(SET_FIELD)
	}
	return has_changed;
}

static void lend(struct profile *profile, uint32_t *label, const char *name)
{
	if (name && !*label)
		*label = intern_append_lazily(&profile->strings, name, strlen(name));
}

void metadata_label(struct metadata *metadata, struct profile *profile, const uint32_t *label_sets,
                    size_t count)
{
	static const struct metadata_entry nameless;

	metadata->string_count = profile->strings.count;
	for (size_t i = 0; i < count; i++) {
		struct labels *labels = intern_key(&profile->label_sets, label_sets[i]);
		uint32_t *value = labels->value;
		const struct metadata_entry *container =
			find(metadata, profile_string(profile, value[LABEL_CONTAINER]))
				?: &nameless;
		const struct metadata_entry *pod =
			find(metadata, profile_string(profile, value[LABEL_POD])) ?: &nameless;
		VECTOR_PUSH(metadata->originals, (struct original_labels){label_sets[i], *labels});
		lend(profile, &value[LABEL_CONTAINER_NAME], container->name);
		lend(profile, &value[LABEL_POD_NAME], pod->name);
		lend(profile, &value[LABEL_NAMESPACE], pod->namespace);
		lend(profile, &value[LABEL_WORKLOAD], pod->workload);
		lend(profile, &value[LABEL_SERVICE], pod->service ?: container->service);
	}
}

void metadata_unlabel(struct metadata *metadata, struct profile *profile)
{
	while (metadata->originals.count > 0) {
		struct original_labels *original =
			&metadata->originals.items[--metadata->originals.count];
		*(struct labels *)intern_key(&profile->label_sets, original->id) = original->labels;
	}
	intern_truncate(&profile->strings, metadata->string_count);
}
