#include "runtime/opentelemetry/process_context.h"

#include "base/text.h"
#include "model/label_source.h"
#include "process/procfs.h"
#include "runtime/opentelemetry/process_context.pb-c.h"

#define SIGNATURE "OTEL_CTX"
#define VERSION 2
#define LARGEST_PAYLOAD (64 * KIB)
#define MOST_KEYS 256

struct header {
	char signature[8];
	uint32_t version, size;
	uint64_t published_at; /* 0 while it is being written. */
	uint64_t payload;
};

uint64_t process_context_address(uint32_t pid)
{
	AUTO_FREE char *path = format_text("/proc/%u/maps", pid);
	AUTO(fclose) FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	struct process_event mapping;

	for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;)
		if (strstr(line, SIGNATURE) && procfs_parse_mapping(line, &mapping) &&
		    STARTS_WITH_ANY(mapping.name, "[anon_shmem:" SIGNATURE "]",
		                    "[anon:" SIGNATURE "]", "/memfd:" SIGNATURE))
			return mapping.start;
	return 0;
}

static const Published__Value *find(Published__Pair *const *pairs, size_t count, const char *key)
{
	static const Published__Value none = PUBLISHED__VALUE__INIT;

	for (size_t i = 0; i < count; i++)
		if (text_equal(pairs[i]->key, key) && pairs[i]->value)
			return pairs[i]->value;
	return &none;
}

static struct process_context summarise(const Published__Context *context)
{
	const Published__Resource *resource = context->resource;
	const char *service =
		resource ? find(resource->attributes, resource->n_attributes, "service.name")->text
			 : "";
	const char *schema =
		find(context->attributes, context->n_attributes, "threadlocal.schema_version")
			->text;
	const Published__List *keys =
		find(context->attributes, context->n_attributes, "threadlocal.attribute_key_map")
			->list;
	struct process_context summary = {
		*service ? format_text("%.*s", LONGEST_LABEL_TEXT, service) : NULL,
		.has_thread_contexts =
			text_equal(schema, "tls_v1") || text_equal(schema, "tlsdesc_v1_dev")};

	for (size_t i = 0; keys && i < MIN(keys->n_items, MOST_KEYS); i++) {
		const char *key = keys->items[i]->text;
		buffer_append(&summary.keys, key, strnlen(key, LONGEST_LABEL_TEXT));
		buffer_append(&summary.keys, "", 1);
	}
	return summary;
}

bool process_context_read(const struct process_memory *memory, uint64_t address,
                          struct process_context *ret)
{
	struct header before, after;

	if (!memory_read(memory, address, &before, sizeof(before)) ||
	    memcmp(before.signature, SIGNATURE, sizeof(before.signature)) != 0 ||
	    before.version != VERSION || !before.published_at || before.size > LARGEST_PAYLOAD)
		return false;

	AUTO_FREE uint8_t *payload = allocate(before.size, 1);
	if (!memory_read(memory, before.payload, payload, before.size) ||
	    !memory_read(memory, address, &after, sizeof(after)) ||
	    after.published_at != before.published_at)
		return false;

	Published__Context *context = published__context__unpack(NULL, before.size, payload);
	if (!context)
		return false;
	*ret = summarise(context);
	published__context__free_unpacked(context, NULL);
	return true;
}
