#include "runtime/node/v8_heap.h"

#include "base/memory.h"

#define LONGEST_BYTE_ARRAY (4 * MIB)
#define READ_COST 1024 /* The system call counts as this many bytes. */
#define MOST_MOVES 2
#define WEAK_TAG 2

/* Bits of a string's type. */
#define FIRST_OTHER_TYPE 128
#define STRING_FORM 7
#define STRING_ONE_BYTE 8
#define STRING_UNCACHED 16
#define STRING_HEAD 16
#define MOST_STRING_LINKS 64

enum string_form {
	SEQUENTIAL = 0,
	JOINED = 1,
	EXTERNAL = 2,
	SLICED = 3,
	FORWARDED = 5,
};

bool v8_read(struct v8_heap *heap, uint64_t address, void *ret, size_t size)
{
	if (*heap->bytes_left < size + READ_COST)
		return false;
	*heap->bytes_left -= size + READ_COST;
	return size == 0 || memory_read(heap->memory, address, ret, size);
}

uint64_t v8_word(struct v8_heap *heap, uint64_t address)
{
	uint64_t word;

	return v8_read(heap, address, &word, sizeof(word)) ? word : 0;
}

uint16_t v8_object(struct v8_heap *heap, uint64_t *object, __u64 *words, size_t count)
{
	uint16_t type;

	for (int moves = 0; moves <= MOST_MOVES; moves++) {
		if (!v8_is_object(*object) || !v8_read(heap, *object - 1, words, 8 * count))
			break;
		if (v8_is_object(words[0]))
			return v8_read(heap, words[0] - 1 + V8_MAP_TYPE, &type, sizeof(type))
			               ? type
			               : V8_NO_TYPE;
		*object = words[0] + 1;
	}
	return V8_NO_TYPE;
}

uint16_t v8_type(struct v8_heap *heap, uint64_t object)
{
	__u64 map;

	return v8_object(heap, &object, &map, 1);
}

int64_t v8_array_length(struct v8_heap *heap, uint64_t array)
{
	uint64_t head[2];

	if (!v8_is_object(array) || !v8_read(heap, array - 1, head, sizeof(head)) ||
	    !v8_is_object(head[0]) || (uint32_t)head[1])
		return -1;
	return v8_integer(head[1]);
}

uint64_t v8_element(struct v8_heap *heap, uint64_t array, int64_t index)
{
	if (index < 0 || index >= v8_array_length(heap, array))
		return 0;
	return v8_word(heap, array - 1 + V8_ARRAY_HEAD + 8 * index) & ~(uint64_t)WEAK_TAG;
}

bool v8_bytes(struct v8_heap *heap, uint64_t array, struct buffer *ret)
{
	uint64_t length = v8_array_length(heap, array);

	ret->size = 0;
	return length <= LONGEST_BYTE_ARRAY &&
	       (!length ||
	        v8_read(heap, array - 1 + V8_ARRAY_HEAD, buffer_extend(ret, length), length));
}

bool v8_is_string(struct v8_heap *heap, uint64_t object)
{
	return v8_type(heap, object) < FIRST_OTHER_TYPE;
}

struct string {
	uint64_t object;
	uint16_t type;
	uint32_t length;
	uint64_t links[2]; /* The two words after the head, unless the characters are there. */
};

static bool read_string(struct v8_heap *heap, uint64_t object, struct string *ret)
{
	__u64 head[2];

	*ret = (struct string){object};
	ret->type = v8_object(heap, &ret->object, head, ARRAY_LENGTH(head));
	if (ret->type >= FIRST_OTHER_TYPE)
		return false;
	ret->length = head[1] >> 32;
	if ((ret->type & STRING_FORM) == SEQUENTIAL)
		return true;
	return v8_read(heap, ret->object - 1 + STRING_HEAD, ret->links,
	               (ret->type & STRING_FORM) == FORWARDED ? 8 : 16);
}

bool v8_flat_string(struct v8_heap *heap, uint64_t object, struct v8_flat_string *ret)
{
	struct string string;
	uint64_t skipped = 0;
	bool is_slice = false;

	for (int links = 0; links < MOST_STRING_LINKS && read_string(heap, object, &string);
	     links++) {
		enum string_form form = string.type & STRING_FORM;
		if (links == 0)
			ret->length = string.length;
		if (is_slice ? skipped + ret->length > string.length : ret->length != string.length)
			return false;
		if (form == SEQUENTIAL || form == EXTERNAL) {
			ret->width = string.type & STRING_ONE_BYTE ? 1 : 2;
			ret->characters = skipped * ret->width +
			                  (form == EXTERNAL ? string.links[1]
			                                    : string.object - 1 + STRING_HEAD);
			return form == SEQUENTIAL || !(string.type & STRING_UNCACHED);
		}
		/* A joined string that has been flattened has all of it in its first half. */
		is_slice |= form == SLICED;
		skipped += form == SLICED ? (uint32_t)v8_integer(string.links[1]) : 0;
		object = string.links[0];
	}
	return false;
}

bool v8_characters(struct v8_heap *heap, const struct v8_flat_string *string, uint32_t first,
                   uint32_t count, uint16_t *ret)
{
	if (!v8_read(heap, string->characters + (uint64_t)first * string->width, ret,
	             (size_t)count * string->width))
		return false;
	for (uint32_t i = count; string->width == 1 && i-- > 0;)
		ret[i] = ((const uint8_t *)ret)[i];
	return true;
}

static bool append_flat(struct v8_heap *heap, const struct v8_flat_string *string, size_t limit,
                        struct buffer *out)
{
	uint32_t count = MIN(string->length, limit - out->size);
	AUTO_FREE uint16_t *units = allocate(count + 1, sizeof(*units));

	if (!v8_characters(heap, string, 0, count, units))
		return false;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t point = units[i] ?: '?';
		if (point >> 10 == 0x36 && units[i + 1] >> 10 == 0x37)
			point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
		buffer_utf8(out, point);
	}
	return true;
}

bool v8_append_string(struct v8_heap *heap, uint64_t object, size_t limit, struct buffer *out)
{
	uint64_t waiting[MOST_STRING_LINKS] = {object};
	struct v8_flat_string flat;
	struct string string;

	for (size_t count = 1; count && out->size < limit;) {
		if (!read_string(heap, waiting[--count], &string))
			return false;
		if ((string.type & STRING_FORM) == JOINED && count + 2 <= ARRAY_LENGTH(waiting)) {
			waiting[count++] = string.links[1];
			waiting[count++] = string.links[0];
		} else if (!v8_flat_string(heap, string.object, &flat) ||
		           !append_flat(heap, &flat, limit, out)) {
			return false;
		}
	}
	return true;
}
