/* An input is a Node.js process's memory, which begins with a stack, and one frame in that. */
#include "fuzz.h"
#include "runtime/node/v8_frames.h"
#include "runtime/node/v8_heap.h"

#define BASE 0x10000

static const uint16_t versions[] = {V8_VERSION(10, 2), V8_VERSION(11, 3), V8_VERSION(12, 4),
                                    V8_VERSION(13, 6), V8_VERSION(14, 6)};

struct opening {
	uint8_t version, role, token_count;
	uint16_t at, stack_pointer, frame_pointer, callee; /* From BASE. */
	struct frame_token tokens[2];
};

static size_t count_frames(struct cursor summary)
{
	static struct code_description description;
	size_t depth = 0;

	while (v8_name_frame(summary, 0, depth, &description))
		depth++;
	return depth;
}

static size_t summarise_all(struct token_source source, const struct slot_tokens *tokens)
{
	struct memo memo = {0};
	size_t frames = 0, bytes_left = 64 * MIB;
	bool is_uncacheable;

	source.memo = &memo;
	source.bytes_left = &bytes_left;
	source.is_uncacheable = &is_uncacheable;
	for (size_t i = 0; i < tokens->count; i++) {
		AUTO_BUFFER struct buffer summary = {0};
		source.evidence = tokens->items[i].evidence;
		if (!v8_summarise(&source, &tokens->items[i].token, &summary))
			continue;
		EXPECT(!summary.size || !summary.data[summary.size - 1]);
		frames += count_frames(cursor_of(&summary));
	}
	memo_clear(&memo);
	return frames;
}

static bool run(struct cursor input)
{
	static struct walk walk = {.depth = 1};
	AUTO_BUFFER struct buffer memory = {0};
	struct slot_tokens tokens = {0};
	struct opening opening;

	cursor_copy(&input, &opening, sizeof(opening));
	buffer_append(&memory, &(struct excerpt){BASE, input.left}, sizeof(struct excerpt));
	buffer_append(&memory, input.at, input.left);
	walk.frames[0] = (struct walk_frame){
		{BASE + opening.at}, BASE + opening.stack_pointer, BASE + opening.frame_pointer};

	struct raw_sample sample = {
		.user = {.stack_start = {BASE}, .stack = input.at, .stack_size = input.left}};
	struct snapshot snapshot = {{.count = opening.token_count % 3}, opening.tokens};
	struct mapping code = {{BASE}, {BASE + input.left}};
	struct space space = {.mappings = {&code, 1}};
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		sample.user.registers[i] = BASE + opening.callee;
	v8_read_slots(&(struct slot_frame){&sample, &snapshot, &space, &walk, 0,
	                                   opening.role % (ROLE_INTERPRETER + 1)},
	              &tokens);
	struct token_source source = {
		{cursor_of(&memory)},
		&(struct interpreter_layout){
			.version = versions[opening.version % ARRAY_LENGTH(versions)]}};
	/* In a seed, each token has one frame. */
	return tokens.count && summarise_all(source, &tokens) == tokens.count;
}

/* A made-up heap for a seed. */
struct maker {
	struct v8_layout layout;
	struct buffer bytes;
};

#define INTEGER(value) ((uint64_t)(value) << 32)
#define WORDS(...) (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__})

static uint64_t put(struct maker *maker, const void *bytes, size_t size)
{
	uint64_t address = BASE + maker->bytes.size;

	buffer_append(&maker->bytes, bytes, size);
	buffer_append(&maker->bytes, (uint8_t[16]){0}, -size % 16);
	return address;
}

static void patch(struct maker *maker, uint64_t address, const void *bytes, size_t size)
{
	memcpy(maker->bytes.data + (address - BASE), bytes, size);
}

/* Its first word is replaced by a map. */
static uint64_t put_object(struct maker *maker, uint16_t type, uint64_t *words, size_t size)
{
	words[0] = put(maker, WORDS(0, INTEGER(type))) + 1;
	return put(maker, words, size) + 1;
}

static uint64_t put_bytes(struct maker *maker, uint16_t type, const void *bytes, size_t size)
{
	uint64_t object = put_object(maker, type, WORDS(0, INTEGER(size)));

	put(maker, bytes, size);
	return object;
}

static uint64_t put_function(struct maker *maker, const char *name)
{
	const struct v8_layout *layout = &maker->layout;
	uint64_t text = put_bytes(maker, 8, name, strlen(name));
	uint64_t joined = put_object(maker, 41, WORDS(0, INTEGER(2 * strlen(name)), text, text));
	uint64_t shared[V8_SHARED_WORDS] = {[V8_SHARED_DATA] = text};

	shared[layout->shared_script] = put_object(maker, layout->script_type,
	                                           WORDS(0, text, text, 0, 0, 0, 0, 0, INTEGER(1)));
	shared[layout->shared_scope] =
		v8_scope_has_long_head(layout)
			? put_object(maker, layout->scope_type,
	                             WORDS(0, V8_SCOPE_NAME, 0, 0, INTEGER(1), INTEGER(3), joined))
			: put_object(maker, layout->scope_type,
	                             WORDS(0, INTEGER(V8_SCOPE_NAME), 0, 0, joined, 0, INTEGER(1),
	                                   INTEGER(3)));
	return put_object(maker, layout->shared_type, shared, sizeof(shared));
}

/* It has one inlined function, by its positions and by the translation of its one call. */
static uint64_t put_deoptimisation(struct maker *maker, uint64_t outer)
{
	static const uint8_t translation_12[] = {12, 0, 2, 2, 1, 0, 2, 0, 1, 0, 0, 0};
	static const uint8_t translation_13[] = {14, 0, 2, 2, 1, 0, 2, 0, 0, 1, 0, 0, 0, 0};
	const struct v8_layout *layout = &maker->layout;
	uint64_t words[2 + 15] = {[1] = INTEGER(15)};
	uint64_t *elements = words + 2;
	uint64_t inner = put_function(maker, "in\nner");

	elements[0] = layout->version < V8_VERSION(13, 0)
	                      ? put_bytes(maker, 200, translation_12, sizeof(translation_12))
	                      : put_bytes(maker, 200, translation_13, sizeof(translation_13));
	elements[layout->deoptimisation_literals] =
		put_object(maker, 200, WORDS(0, INTEGER(2), inner | 2, outer));
	elements[layout->deoptimisation_shared] = outer;
	elements[layout->deoptimisation_shared + 1] = put_bytes(maker, 200, WORDS(2, 0));
	return put_object(maker, 200, words, sizeof(words));
}

/* Gives the address of its 16 bytes of instructions. */
static uint64_t put_code(struct maker *maker, uint64_t outer, uint32_t kind)
{
	static const uint8_t positions[] = {0, 0x88, 0x80, 0x80, 0x80, 0x10};
	static const uint8_t call[] = {5, 1, 0, 0};
	const struct v8_layout *layout = &maker->layout;
	uint64_t words[16] = {0};
	uint32_t safepoints[4] = {0};
	uint64_t data = put_deoptimisation(maker, outer);

	words[1] = words[layout->code_deoptimisation / 8] = data;
	words[layout->code_positions / 8] = put_bytes(maker, 200, positions, sizeof(positions));
	memcpy((uint8_t *)words + layout->code_flags, &kind, sizeof(kind));
	((uint8_t *)words)[layout->code_size] = 16;
	uint64_t code = put_object(maker, layout->code_type, words, sizeof(words));
	if (layout->version >= V8_VERSION(11, 0)) {
		uint64_t header = put(maker, WORDS(code, code));
		patch(maker, code - 1 + 40, WORDS(header + 16));
	}
	uint64_t start = put(maker, WORDS(0x909090d0ff909090, 0));
	safepoints[layout->version >= V8_VERSION(13, 0)] = 1;
	safepoints[1 + (layout->version >= V8_VERSION(13, 0))] = 1 | 1 << 4 | 1 << 7;
	put(maker, safepoints, sizeof(safepoints));
	put(maker, call, sizeof(call));
	return start;
}

/* Gives the instance. The code is listed in a tree or in a vector. */
static uint64_t put_wasm(struct maker *maker, uint64_t start, bool is_in_tree)
{
	static const char wire[] = "\0asm\1\0\0\0\7\5\1\1f\0\0\0\13\4name\1\4\1\0\1g";
	const struct v8_layout *layout = &maker->layout;
	uint64_t bytes = put(maker, WORDS(put(maker, wire, sizeof(wire)), sizeof(wire) - 1));
	uint64_t module = put(maker, WORDS(bytes, 0, 0, 0, 0, 0));
	uint64_t code[8] = {module, start};

	((uint8_t *)code)[layout->wasm_code_size] = 16;
	uint64_t node = put(maker, WORDS(0, 0, 0, 0, start, put(maker, code, sizeof(code))));
	if (is_in_tree)
		patch(maker, module + 8, WORDS(0, node, node, node, 1));
	else
		patch(maker, module + 8, WORDS(node + 40, node + 48, node + 48));
	uint64_t destructor = put(maker, WORDS(0, 0, 0, put(maker, WORDS(module))));
	uint64_t managed = put_object(maker, 200, WORDS(0, destructor));
	uint64_t object = put_object(maker, layout->wasm_module_type, WORDS(0, 0, 0, managed));
	return put_object(
		maker, 200,
		WORDS(0, put_object(maker, layout->wasm_instance_type, WORDS(0, object)), object));
}

enum shape {
	MAGLEV,
	TURBOFAN,
	WASM_IN_TREE,
	WASM_IN_VECTOR,
	SHAPES
};

static void add_shape(uint8_t version, enum shape shape)
{
	struct maker maker = {v8_layout_of(versions[version])};
	AUTO_BUFFER struct buffer seed = {0};
	struct opening opening = {version, .frame_pointer = V8_FRAME_BYTECODE};
	uint64_t slots[2];

	put(&maker, WORDS(0, 0, 0, 0));
	if (shape >= WASM_IN_TREE) {
		opening.at = put(&maker, WORDS(0, 0)) - BASE;
		slots[0] = put_wasm(&maker, BASE + opening.at, shape == WASM_IN_TREE);
		slots[1] = 8;
	} else {
		uint64_t outer = put_function(&maker, "outer");
		slots[0] = slots[1] = put_object(&maker, maker.layout.first_function_type,
		                                 WORDS(0, 0, 0, outer, outer));
		opening.at =
			put_code(&maker, outer, maker.layout.baseline_kind + 1 + shape) + 3 - BASE;
	}
	patch(&maker, BASE + opening.frame_pointer - V8_FRAME_FUNCTION, slots, sizeof(slots));
	/* The reader takes whole objects at their largest. */
	put(&maker, (uint8_t[768]){0}, shape >= WASM_IN_TREE ? 768 : 64);
	buffer_append(&seed, &opening, sizeof(opening));
	buffer_append(&seed, maker.bytes.data, maker.bytes.size);
	add_seed(seed.data, seed.size);
	buffer_deinit(&maker.bytes);
}

static void add_seeds(void)
{
	for (size_t version = 0; version < ARRAY_LENGTH(versions); version++)
		for (enum shape shape = versions[version] < V8_VERSION(12, 0) ? TURBOFAN : MAGLEV;
		     shape < SHAPES; shape++)
			add_shape(version, shape);
}

FUZZ_TARGET(node, "v8_function_append", "v8_maglev_inlined", "v8_wasm_append")
