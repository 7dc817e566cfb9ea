#include "runtime/node/v8_code.h"

#include "base/memory.h"
#include "runtime/node/v8_maglev.h"

#define SCAN_STEP 4096
#define LONGEST_CODE (2 * MIB)
#define HEADER_ALIGNMENT 16
#define CODE_WORDS 8
#define CODE_START 5 /* In words, from V8 11. */
#define KIND_MASK 15

/* Before V8 11 the Code object itself precedes the instructions, padded to their alignment. */
#if defined(__x86_64__)
#define OLD_CODE_HEADER 128
#else
#define OLD_CODE_HEADER 96
#endif

/* A source position is an offset in a script, and the number of the inlined call that it is in. */
struct position {
	int32_t offset, inlining; /* -1 for none. */
};

static uint32_t field(const __u64 *words, size_t offset)
{
	return words[offset / 8] >> offset % 8 * 8;
}

static enum v8_code_kind kind_of(const struct v8_layout *layout, unsigned number)
{
	if (number - layout->baseline_kind <= V8_CODE_TURBOFAN - V8_CODE_BASELINE)
		return V8_CODE_BASELINE + number - layout->baseline_kind;
	return number == layout->regexp_kind ? V8_CODE_REGEXP : V8_CODE_OTHER;
}

/* From V8 11 the instructions have a short header that points at their Code, which points back. */
static bool read_header(struct v8_heap *heap, uint64_t header, uint64_t link, struct v8_code *ret)
{
	const struct v8_layout *layout = &heap->layout;
	bool is_old = layout->version < V8_VERSION(11, 0);
	__u64 words[CODE_WORDS];

	ret->object = is_old ? header + 1 : link;
	if (v8_object(heap, &ret->object, words, ARRAY_LENGTH(words)) != layout->code_type)
		return false;
	ret->start = is_old ? ret->object - 1 + OLD_CODE_HEADER : words[CODE_START];
	ret->size = field(words, layout->code_size);
	ret->kind = kind_of(layout, field(words, layout->code_flags) & KIND_MASK);
	ret->data = words[layout->code_deoptimisation / 8];
	ret->positions = words[layout->code_positions / 8];
	return ret->start - header <= OLD_CODE_HEADER;
}

bool v8_code_find(struct v8_heap *heap, uint64_t at, struct v8_code *ret)
{
	uint64_t words[SCAN_STEP / 8];

	for (uint64_t end = at & -HEADER_ALIGNMENT; end && at - end < LONGEST_CODE;) {
		uint64_t start = (end - 1) & -SCAN_STEP;
		if (!v8_read(heap, start, words, end - start))
			return false;
		while (end > start) {
			end -= HEADER_ALIGNMENT;
			const uint64_t *header = &words[(end - start) / 8];
			if (v8_is_object(header[0]) && v8_is_object(header[1]) &&
			    read_header(heap, end, header[1], ret))
				return at - ret->start < ret->size;
		}
	}
	return false;
}

/* From V8 13 the function may be behind a wrapper. */
static bool read_shared(struct v8_heap *heap, uint64_t object, struct v8_function *ret)
{
	return v8_function_read(heap, object, ret) ||
	       (heap->layout.version >= V8_VERSION(13, 0) && v8_is_object(object) &&
	        v8_function_read(heap, v8_word(heap, object - 1 + 8), ret));
}

bool v8_code_function(struct v8_heap *heap, const struct v8_code *code, struct v8_function *ret)
{
	return read_shared(heap, v8_element(heap, code->data, heap->layout.deoptimisation_shared),
	                   ret);
}

bool v8_code_literal(struct v8_heap *heap, const struct v8_code *code, int64_t number,
                     struct v8_function *ret)
{
	uint64_t literals = v8_element(heap, code->data, heap->layout.deoptimisation_literals);

	if (number == -1)
		return v8_code_function(heap, code, ret);
	return read_shared(heap, v8_element(heap, literals, number), ret);
}

static struct position position_of(uint64_t bits)
{
	/* The first bit is set for a line in V8's own source. */
	return (struct position){bits & 1 ? -1 : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
	                         (int32_t)(bits >> 31 & 0xffff) - 1};
}

/* Each entry is a code delta, with flags, and a position delta. Reads only up to `offset`. */
static struct position find_position(const struct v8_layout *layout, struct cursor *table,
                                     uint64_t offset)
{
	uint64_t reached = 0, bits = 0;

	while (table->left) {
		reached += cursor_varint(table) >> (layout->version >= V8_VERSION(14, 0) ? 2 : 1);
		if (reached > offset)
			break;
		bits += cursor_zigzag(table);
	}
	return position_of(bits);
}

bool v8_code_inlined(struct v8_heap *heap, const struct v8_code *code, uint64_t at, bool is_call,
                     struct v8_inlined *ret)
{
	const struct v8_layout *layout = &heap->layout;
	AUTO_BUFFER struct buffer calls = {0};
	AUTO_BUFFER struct buffer table = {0};

	ret->count = 0;
	if (code->kind == V8_CODE_MAGLEV && layout->version < V8_VERSION(14, 0))
		return v8_maglev_inlined(heap, code, at, is_call, ret);
	if (!v8_bytes(heap, v8_element(heap, code->data, layout->deoptimisation_shared + 1),
	              &calls) ||
	    (calls.size && !v8_bytes(heap, code->positions, &table)))
		return false;

	struct cursor entries = cursor_over(table.data, table.size), later = entries;
	struct position position = find_position(layout, &later, at - code->start);
	if (code->kind == V8_CODE_MAGLEV && is_call && entries.left && !later.left)
		position = find_position(layout, &entries,
		                         v8_maglev_origin(heap, code, at) - code->start);
	while (position.inlining >= 0 && ret->count < V8_MOST_INLINED) {
		struct v8_function *function = &ret->functions[ret->count];
		struct cursor call = cursor_over(calls.data, calls.size);
		cursor_bytes(&call, 16 * (size_t)position.inlining);
		uint64_t site = cursor_u64(&call);
		int32_t literal = cursor_u32(&call);
		if (call.overrun || !v8_code_literal(heap, code, literal, function) ||
		    (function->fingerprint && position.offset > function->scope.end))
			return false;
		ret->count += function->fingerprint != 0;
		position = position_of(site);
	}
	return position.inlining < 0;
}
