#include "runtime/opentelemetry/thread_context.h"

#include "base/text.h"
#include "binary/elf/thread_local.h"
#include "process/mapped_binary.h"
#include "process/procfs.h"

#define SYMBOL "otel_thread_ctx_v1"
/* A larger value is not a TLS offset: the loader's addresses are all higher. */
#define FARTHEST_OFFSET (1 << 22)
#define MOST_FILES 1024

static uint64_t word_at(const struct process_memory *memory, uint64_t address)
{
	uint64_t word;

	return memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}

static struct label_source source_at(uint64_t module, uint64_t offset)
{
	if (module > UINT16_MAX || offset + FARTHEST_OFFSET > 2 * FARTHEST_OFFSET ||
	    (!module && !offset))
		return (struct label_source){0};
	return (struct label_source){LABELS_OPENTELEMETRY, .local = (int32_t)offset,
	                             .module = module};
}

static struct label_source resolve_access(const struct process_memory *memory,
                                          struct thread_local_access access, uint64_t bias)
{
	uint64_t slot = access.slot.v + bias;

	if (access.kind == ACCESS_FIXED)
		return source_at(0, access.offset);
	if (access.kind == ACCESS_OFFSET)
		return source_at(0, word_at(memory, slot));
	if (access.kind == ACCESS_DESCRIPTOR) {
		slot = word_at(memory, slot + 8);
		if (source_at(0, slot).kind)
			return source_at(0, slot);
	}
	uint64_t module = access.kind ? word_at(memory, slot) : 0;
	return module ? source_at(module, word_at(memory, slot + 8)) : (struct label_source){0};
}

struct label_source thread_context_find(uint32_t pid)
{
	struct maps_listing listing = procfs_list_code(pid);
	struct label_source source = {0};
	bool is_musl = false;

	for (size_t i = 0; i < MIN(listing.mappings.count, MOST_FILES); i++) {
		const struct process_event *mapping = &listing.mappings.items[i];
		uint64_t bias;
		AUTO(binary_destroy)
		struct binary *binary =
			source.kind ? NULL : mapping_open_binary(pid, mapping, &bias);
		is_musl |= strstr(mapping->name, "musl") != NULL &&
		           STARTS_WITH_ANY(text_basename(mapping->name), "ld-", "libc.");
		if (binary)
			source = resolve_access(&(struct process_memory){.id = pid},
			                        binary_thread_local(binary, SYMBOL), bias);
	}
	maps_listing_deinit(&listing);
	source.is_musl = is_musl;
	return source;
}

void thread_context_copy(const struct process_memory *memory, const struct label_source *source,
                         uint64_t thread_pointer, struct buffer *out)
{
	struct thread_context head;
	uint64_t at = thread_pointer;

	if (source->module) {
		at = word_at(memory, at + vector_place(source));
		if (word_at(memory, at + VECTOR_LENGTH_PLACE(source)) < source->module)
			return;
		at = word_at(memory, at + VECTOR_ENTRY_PLACE(source));
	}
	at = word_at(memory, at + source->local);
	if (!memory_read(memory, at, &head, sizeof(head)) || head.is_valid != 1)
		return;

	size_t before = out->size;
	size_t size = MIN(sizeof(head) + head.attributes_size, MOST_LABEL_BYTES);
	buffer_append(out, &(struct label_copy){LABELS_OPENTELEMETRY}, sizeof(struct label_copy));
	if (!memory_read(memory, at, buffer_extend(out, size), size))
		out->size = before;
}
