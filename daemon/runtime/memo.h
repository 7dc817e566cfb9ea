/* A runtime's key-value cache for one process. It may be emptied between any two lookups. */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "base/memory.h"

/* A zeroed memo is empty and ready. */
struct memo {
	struct intern keys, values;
	VECTOR(uint32_t) value_ids;
};

struct memo_key {
	uint64_t words[4];
};

void memo_clear(struct memo *memo);
size_t memo_memory(const struct memo *memo);

/* Empty if there is none. It lasts until the next memo_keep. */
struct cursor memo_find(const struct memo *memo, struct memo_key key);
void memo_keep(struct memo *memo, struct memo_key key, const void *value, size_t size);
