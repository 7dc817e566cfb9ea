#include "binary/elf/gnu_hash.h"

#define WORD sizeof(uint32_t)

struct gnu_hash gnu_hash_of(const struct elf_file *file, struct cursor section)
{
	size_t bucket_count = cursor_u32(&section);
	uint32_t first = cursor_u32(&section);
	size_t filter_words = cursor_u32(&section);

	cursor_bytes(&section, WORD + filter_words * (elf_file_is_32_bit(file) ? 4 : 8));
	struct cursor buckets = cursor_slice(&section, bucket_count * WORD);
	return section.overrun ? (struct gnu_hash){0} : (struct gnu_hash){buckets, section, first};
}

/* The last symbol is the end of the chain that starts last. */
size_t gnu_hash_symbol_count(const struct gnu_hash *table, size_t most)
{
	struct cursor buckets = table->buckets;
	size_t last = 0;

	for (size_t i = 0; i < most && buckets.left; i++) {
		uint32_t start = cursor_u32(&buckets);
		last = MAX(last, start);
	}
	if (last < table->first)
		return table->first;

	struct cursor hashes = cursor_after(table->hashes, (last - table->first) * WORD);
	while (!hashes.overrun && last < most && !(cursor_u32(&hashes) & 1))
		last++;
	return last + 1;
}

struct gnu_hash_chain gnu_hash_chain(const struct gnu_hash *table, const char *name)
{
	uint32_t hash = 5381;

	for (; *name; name++)
		hash = hash * 33 + (uint8_t)*name;

	struct cursor bucket =
		cursor_after(table->buckets, hash % (table->buckets.left / WORD) * WORD);
	size_t start = cursor_u32(&bucket);
	if (!start || start < table->first)
		return (struct gnu_hash_chain){0};
	return (struct gnu_hash_chain){cursor_after(table->hashes, (start - table->first) * WORD),
	                               hash, start};
}

bool gnu_hash_next(struct gnu_hash_chain *chain, size_t end, size_t *ret)
{
	while (chain->hashes.left >= WORD && chain->next < end) {
		uint32_t hash = cursor_u32(&chain->hashes);
		*ret = chain->next++;
		if (hash & 1)
			chain->hashes.left = 0;
		if ((hash | 1) == (chain->wanted | 1))
			return true;
	}
	return false;
}
