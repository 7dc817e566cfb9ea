/* An input is a .NET process's memory: its map of code, one method, and that method's assembly. */
#include "runtime/dotnet/managed_code.h"
#include "runtime/dotnet/metadata.h"
#include "walked.h"

#define MOST_FETCHES 512
/* Every level of the map has its first link for this address. */
#define SAMPLED (BASE + CODE + 1)

enum {
	LEVELS = 0x00,
	FRAGMENT = 0x28,
	SECTION = 0x48,
	HEAP = 0x78,
	NIBBLES = 0xa8,
	CODE = 0xb8,
	HEADER = 0xc0,
	UNWIND_INFO = 0xf0,
	IMAGE = 0x100,
	PE_HEADER = 0x40,
	CLI_HEADER = 0x140,
	ROOT = 0x150,
	TABLES = 0x40,
	STRINGS = 0x90,
	END = IMAGE + ROOT + STRINGS + 8
};

static bool run(struct cursor input)
{
	struct interpreter_layout layout = {.version = 8 + cursor_u8(&input) % 3};
	AUTO_BUFFER struct buffer padded = {0};
	struct managed_code code;
	char name[64];

	buffer_append(&padded, input.at, input.left);
	memset(buffer_extend(&padded, VM_WINDOW_SIZE), 0, VM_WINDOW_SIZE);
	AUTO_BUFFER struct buffer excerpt = as_excerpt(cursor_of(&padded));
	struct vm_memory vm = {{cursor_of(&excerpt)}, .fetch_limit = MOST_FETCHES};
	memcpy(layout.own, &(struct dotnet_layout){0}, sizeof(struct dotnet_layout));
	bool has_rule = managed_code_find(&vm, &layout, BASE + LEVELS, SAMPLED, &code) &&
	                runtime_function_rule(&vm, code.base, code.function, SAMPLED, true).saved;
	vm.failed = false;
	struct metadata metadata = metadata_read(&vm, BASE + IMAGE);
	return metadata_method_name(&vm, &metadata, 1, name, sizeof(name)) && has_rule;
}

static void add_assembly(uint8_t *image)
{
	uint8_t *root = image + ROOT, *tables = root + TABLES;

	put_word(image, 0x3c, PE_HEADER);
	put_word(image, PE_HEADER + 24 + 96 + 8 * 14, CLI_HEADER);
	put_word(image, CLI_HEADER + 8, ROOT);
	put_word(root, 0, 0x424a5342);
	put_word(root, 18, 2);
	put_word(root, 20, TABLES);
	memcpy(root + 28, "#~", sizeof("#~"));
	put_word(root, 32, STRINGS);
	memcpy(root + 40, "#Strings", sizeof("#Strings"));
	put_word(tables, 8, 1 << 2 | 1 << 6); /* One type and one method. */
	put_word(tables, 24, 1 | UINT64_C(1) << 32);
	put_word(tables, 32 + 12, 1);
	memcpy(root + STRINGS, "Cart", sizeof("Cart"));
}

static void add_seeds(void)
{
	uint8_t seed[1 + END] = {0};
	uint8_t *bytes = seed + 1;

	for (size_t level = 0; level < 5; level++)
		put_word(bytes, LEVELS + 8 * level, BASE + LEVELS + 8 * level + 8);
	put_word(bytes, FRAGMENT + 8, BASE);
	put_word(bytes, FRAGMENT + 16, BASE + END);
	put_word(bytes, FRAGMENT + 24, BASE + SECTION);
	put_word(bytes, SECTION + 16, 2);
	put_word(bytes, SECTION + 40, BASE + HEAP);
	put_word(bytes, HEAP + 32, BASE + CODE);
	put_word(bytes, HEAP + 40, BASE + NIBBLES);
	put_word(bytes, NIBBLES, 0x10000000);
	put_word(bytes, CODE - 8, BASE + HEADER);
	put_word(bytes, HEADER + 24, BASE);
	put_word(bytes, HEADER + 32, 1);
	put_word(bytes, HEADER + 40, 8 | (uint64_t)(UNWIND_INFO - CODE) << 32);
	put_word(bytes, UNWIND_INFO, UINT64_C(0x500100010101)); /* push %rbp */
	add_assembly(bytes + IMAGE);
	for (seed[0] = 0; seed[0] < 3; seed[0]++)
		add_seed(seed, sizeof(seed));
}

FUZZ_TARGET(dotnet, "runtime_function_rule", "metadata_method_name")
