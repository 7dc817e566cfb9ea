#include "runtime/node/v8_lines.h"

#include "base/memory.h"

/* The line number at the start of each block is cached, so a large bundle is read only once. */
#define BLOCK 8192
#define LONGEST_SOURCE (256 * MIB)

static bool count_lines(struct v8_heap *heap, const struct v8_flat_string *source, uint32_t first,
                        uint32_t count, uint32_t *lines)
{
	uint16_t text[BLOCK + 1];

	text[count] = 0;
	if (!v8_characters(heap, source, first, MIN(count + 1, source->length - first), text))
		return false;
	for (uint32_t i = 0; i < count; i++)
		*lines += (text[i] == '\n') | ((text[i] | 1) == 0x2029) |
		          ((text[i] == '\r') & (text[i + 1] != '\n'));
	return true;
}

bool v8_line_at(struct v8_heap *heap, uint64_t source, uint64_t of_script, uint32_t position,
                uint32_t *ret)
{
	struct v8_flat_string flat, again;
	VECTOR(uint32_t) counted = {0};

	if (!v8_flat_string(heap, source, &flat) || position > flat.length ||
	    position > LONGEST_SOURCE)
		return false;

	struct memo_key key = {{MEMO_LINES, flat.characters, of_script, 0}};
	uint32_t block = position / BLOCK;
	struct cursor known = {0};
	for (key.words[3] = block; key.words[3] && !known.left; key.words[3] -= !known.left)
		known = memo_find(heap->memo, key);
	*ret = known.left ? cursor_u32(&known) : 1;

	bool is_read = true;
	for (uint32_t each = key.words[3]; each < block && is_read; each++) {
		is_read = count_lines(heap, &flat, each * BLOCK, BLOCK, ret);
		VECTOR_PUSH(counted, *ret);
	}
	is_read = is_read && count_lines(heap, &flat, block * BLOCK, position % BLOCK, ret) &&
	          v8_flat_string(heap, source, &again) && again.characters == flat.characters;
	for (size_t i = 0; is_read && i < counted.count; i++) {
		key.words[3]++;
		memo_keep(heap->memo, key, &counted.items[i], sizeof(*counted.items));
	}
	free(counted.items);
	return is_read;
}
