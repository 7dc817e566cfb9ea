/* The .gnu.hash section, by which the dynamic loader finds an exported symbol from its name. */
#pragma once

#include "binary/elf/elf_file.h"

struct gnu_hash {
	struct cursor
		buckets; /* The first symbol of each chain. Empty if the section is cut short. */
	struct cursor hashes; /* Of each symbol from `first` on. The lowest bit ends a chain. */
	uint32_t first;
};

struct gnu_hash gnu_hash_of(const struct elf_file *file, struct cursor section);
size_t gnu_hash_symbol_count(const struct gnu_hash *table, size_t most);

struct gnu_hash_chain {
	struct cursor hashes;
	uint32_t wanted;
	size_t next;
};

/* The table must have buckets. */
struct gnu_hash_chain gnu_hash_chain(const struct gnu_hash *table, const char *name);
/* The index of the next symbol below `end` that may have the name. */
bool gnu_hash_next(struct gnu_hash_chain *chain, size_t end, size_t *ret);
