/*
 * V8 publishes no offsets for a NativeModule, and they depend on the C++ library. So its members
 * are found by their shape, and confirmed: each piece of code points back at its module.
 */
#include "runtime/node/v8_wasm.h"

#include <inttypes.h>

#include "base/memory.h"
#include "runtime/node/v8_function.h"

#define INSTANCE_WORDS 40
#define MODULE_WORDS 96
#define CODE_WORDS 8
#define DEEPEST_TREE 48
#define MOST_NEW_CODE 16384
#define MOST_SECTIONS 64
#define LONGEST_SECTION (16 * MIB)
#define WASM_MAGIC 0x000000016d736100 /* With the format's version. */

enum {
	CUSTOM_SECTION = 0,
	EXPORT_SECTION = 7,
	FUNCTION_NAMES = 1,
	FUNCTION_EXPORT = 0,
};

struct wasm_module {
	uint64_t address;
	uint64_t words[MODULE_WORDS];
};

static bool is_pointer(uint64_t word)
{
	return v8_is_object(word + 1);
}

/* The first of an object's fields that points at an object of `type`, or 0. */
static uint64_t field_of_type(struct v8_heap *heap, uint64_t object, uint16_t type)
{
	uint64_t words[INSTANCE_WORDS];

	if (!v8_is_object(object) || !v8_read(heap, object - 1, words, sizeof(words)))
		return 0;
	for (size_t i = 1; i < ARRAY_LENGTH(words); i++)
		if (v8_type(heap, words[i]) == type)
			return words[i];
	return 0;
}

static uint64_t native_module_of(struct v8_heap *heap, uint64_t instance)
{
	const struct v8_layout *layout = &heap->layout;

	/* From V8 12 a frame holds the trusted half of the instance. */
	if (layout->wasm_instance_type)
		instance = field_of_type(heap, instance, layout->wasm_instance_type);
	uint64_t object = field_of_type(heap, instance, layout->wasm_module_type);
	if (!object)
		return 0;
	uint64_t managed = v8_word(heap, object - 1 + 24);
	uint64_t destructor = v8_word(heap, managed - 1 + 8);
	return v8_word(heap, v8_word(heap, destructor + 24));
}

/* `ret` is the function's index, or negative for a wrapper or a jump table. */
static bool code_holds(struct v8_heap *heap, const struct wasm_module *module, uint64_t code,
                       uint64_t at, int32_t *ret)
{
	uint32_t halves[2 * CODE_WORDS];
	uint64_t head[2];

	if (!v8_read(heap, code, halves, sizeof(halves)))
		return false;
	memcpy(head, halves, sizeof(head));
	*ret = halves[heap->layout.wasm_code_index / 4];
	return head[0] == module->address && at - head[1] < halves[heap->layout.wasm_code_size / 4];
}

/* A std::map of libstdc++, by the code's address: a colour, the root, both ends and a count. */
static bool search_tree(struct v8_heap *heap, const struct wasm_module *module,
                        const uint64_t *member, uint64_t at, int32_t *ret)
{
	struct {
		uint64_t colour, parent, left, right, start, code;
	} node;
	uint64_t best = 0, next = member[1];

	if ((uint32_t)member[0] || !is_pointer(member[1]) || !is_pointer(member[2]) ||
	    !is_pointer(member[3]) || member[4] >> 32)
		return false;
	for (int depth = 0;
	     depth < DEEPEST_TREE && next && v8_read(heap, next, &node, sizeof(node)); depth++) {
		best = node.start <= at ? node.code : best;
		next = node.start <= at ? node.right : node.left;
	}
	return best && code_holds(heap, module, best, at, ret);
}

/* A std::vector, which holds new code until V8 first looks an address up. */
static bool search_list(struct v8_heap *heap, const struct wasm_module *module,
                        const uint64_t *member, uint64_t at, int32_t *ret)
{
	uint64_t count = (member[1] - member[0]) / 8;

	if (!is_pointer(member[0]) || member[2] < member[1] || count - 1 >= MOST_NEW_CODE ||
	    v8_word(heap, v8_word(heap, member[0])) != module->address)
		return false;
	AUTO_FREE uint64_t *list = allocate(count, sizeof(*list));
	if (!v8_read(heap, member[0], list, count * sizeof(*list)))
		return false;
	while (count-- > 0)
		if (code_holds(heap, module, list[count], at, ret))
			return true;
	return false;
}

static bool find_code(struct v8_heap *heap, struct wasm_module *module, uint64_t at, int32_t *ret)
{
	if (!module->address ||
	    !v8_read(heap, module->address, module->words, sizeof(module->words)))
		return false;
	for (size_t i = 0; i + 5 <= MODULE_WORDS; i++)
		if (search_tree(heap, module, &module->words[i], at, ret) ||
		    search_list(heap, module, &module->words[i], at, ret))
			return true;
	return false;
}

struct wire_bytes {
	uint64_t start, size;
};

static bool find_wire_bytes(struct v8_heap *heap, const struct wasm_module *module,
                            struct wire_bytes *ret)
{
	for (size_t i = 0; i < MODULE_WORDS; i++)
		if (is_pointer(module->words[i]) &&
		    v8_read(heap, module->words[i], ret, sizeof(*ret)) && !(ret->size >> 32) &&
		    v8_word(heap, ret->start) == WASM_MAGIC)
			return true;
	return false;
}

static struct cursor next_part(struct cursor *in)
{
	return cursor_slice(in, cursor_varint(in));
}

static struct cursor name_in_names(struct cursor in, uint32_t index)
{
	next_part(&in);
	while (in.left) {
		bool has_functions = cursor_u8(&in) == FUNCTION_NAMES;
		struct cursor part = next_part(&in);
		for (cursor_varint(&part); has_functions && part.left;) {
			bool is_wanted = cursor_varint(&part) == index;
			struct cursor name = next_part(&part);
			if (is_wanted)
				return name;
		}
	}
	return (struct cursor){0};
}

static struct cursor name_in_exports(struct cursor in, uint32_t index)
{
	for (cursor_varint(&in); in.left;) {
		struct cursor name = next_part(&in);
		bool is_function = cursor_u8(&in) == FUNCTION_EXPORT;
		if (cursor_varint(&in) == index && is_function)
			return name;
	}
	return (struct cursor){0};
}

/* A name, preceded by the last byte of its length. `size` is 0 if there is no name. */
struct wasm_name {
	uint64_t address, size;
	char bytes[EMBER_MAX_NAME];
};

/* Another module may have taken the addresses of one that was freed. */
static bool is_still_there(struct v8_heap *heap, const struct wasm_name *name)
{
	char bytes[EMBER_MAX_NAME];

	return !name->size || (v8_read(heap, name->address, bytes, name->size) &&
	                       !memcmp(bytes, name->bytes, name->size));
}

/* The name section comes after the export section, so its name wins. */
static bool read_name(struct v8_heap *heap, struct wire_bytes wire, uint32_t index,
                      struct wasm_name *ret)
{
	AUTO_BUFFER struct buffer section = {0};
	uint64_t done = sizeof(uint64_t);

	ret->size = 0;
	for (int i = 0; i < MOST_SECTIONS && done < wire.size; i++) {
		uint8_t opening[16];
		struct cursor in = cursor_over(opening, MIN(sizeof(opening), wire.size - done));
		if (!v8_read(heap, wire.start + done, opening, in.left))
			return false;
		uint8_t id = cursor_u8(&in);
		uint64_t size = cursor_below(&in, wire.size);
		uint64_t start = wire.start + done + (in.at - opening);
		done = start - wire.start + size;
		bool has_names =
			id == CUSTOM_SECTION && in.left >= 5 && !memcmp(in.at, "\4name", 5);
		if ((!has_names && id != EXPORT_SECTION) || size - 1 >= LONGEST_SECTION)
			continue;

		section.size = 0;
		if (!v8_read(heap, start, buffer_extend(&section, size), size))
			return false;
		in = cursor_over(section.data, size);
		struct cursor name =
			has_names ? name_in_names(in, index) : name_in_exports(in, index);
		if (!name.left)
			continue;
		ret->address = start + (name.at - 1 - section.data);
		ret->size = MIN(name.left + 1, sizeof(ret->bytes));
		memcpy(ret->bytes, name.at - 1, ret->size);
	}
	return true;
}

static bool append_function(struct v8_heap *heap, const struct wasm_module *module, uint32_t index,
                            struct buffer *out)
{
	struct wire_bytes wire;
	struct wasm_name name = {0};

	if (!find_wire_bytes(heap, module, &wire))
		return false;
	struct memo_key key = {
		{MEMO_WASM_NAME, module->address, wire.start, wire.size << 32 | index}};
	struct cursor known = memo_find(heap->memo, key);
	bool is_known = known.left;
	cursor_copy(&known, &name, known.left);
	if (!is_known || !is_still_there(heap, &name)) {
		if (!read_name(heap, wire, index, &name))
			return false;
		memo_keep(heap->memo, key, &name, offsetof(struct wasm_name, bytes) + name.size);
	}
	AUTO_FREE char *text =
		name.size ? format_text("%.*s (wasm)", (int)name.size - 1, name.bytes + 1)
			  : format_text("wasm-function[%" PRIu32 "] (wasm)", index);
	v8_append_frame(out, text);
	return true;
}

bool v8_wasm_append(struct v8_heap *heap, uint64_t instance, uint64_t at, struct buffer *out)
{
	/* Try the last module found first: a function without a frame yet is most likely in it. */
	struct memo_key key = {{MEMO_WASM_MODULE}};
	struct cursor known = memo_find(heap->memo, key);
	struct wasm_module module = {cursor_u64(&known)};
	int32_t index;

	if (!find_code(heap, &module, at, &index)) {
		module.address = native_module_of(heap, instance);
		if (!find_code(heap, &module, at, &index))
			return false;
		memo_keep(heap->memo, key, &module.address, sizeof(module.address));
	}
	return index < 0 || append_function(heap, &module, index, out);
}
