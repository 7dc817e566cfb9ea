/* An input is the JIT's record of a method's offsets, and a portable PDB. */
#include "runtime/dotnet/il_offsets.h"
#include "runtime/dotnet/pdb.h"
#include "walked.h"

#define MOST_FETCHES 512

enum {
	ROOT = 0x10,
	TABLES = 0x50,
	STRINGS = 0x80,
	BLOBS = 0x88,
	END = ROOT + BLOBS + 0x20
};

static bool run(struct cursor input)
{
	static struct code_description description;
	unsigned version = 9 + cursor_u8(&input) % 2;
	AUTO_BUFFER struct buffer padded = {0};

	buffer_append(&padded, input.at, input.left);
	memset(buffer_extend(&padded, 2 * VM_WINDOW_SIZE), 0, 2 * VM_WINDOW_SIZE);
	AUTO_BUFFER struct buffer excerpt = as_excerpt(cursor_of(&padded));
	struct vm_memory vm = {{cursor_of(&excerpt)}, .fetch_limit = MOST_FETCHES};
	/* The same bytes stand for an assembly too. */
	il_offset_at(&vm, &(struct managed_code){.base = BASE, .number = 5}, version, 8);
	vm.failed = false;
	AUTO_BUFFER struct buffer embedded = pdb_unpack(&vm, BASE, 64 * KIB);
	touch(embedded.data, embedded.size);
	vm.failed = false;
	int64_t offset = il_offset_at(&vm, &(struct managed_code){.debug_info = BASE}, version, 8);
	vm.failed = false;
	description.line = 0;
	pdb_find_line(&vm, BASE + ROOT, &(struct metadata){0}, 1, offset, &description);
	return offset >= 0 && description.line;
}

static void add_seeds(void)
{
	/* No flags, the sizes of two tables, and one bound. */
	static const uint8_t offsets[] = {0, 0x03, 0x01, 0x03};
	/* An empty blob; a path of one part, and that part; and two sequence points. */
	static const uint8_t blobs[] = {0, 2, '/', 4, 1, 'a', 11, 0, 0, 0, 1, 7, 1, 4, 0, 1, 2, 0};
	uint8_t seed[1 + END] = {0};
	uint8_t *root = seed + 1 + ROOT, *tables = root + TABLES;

	memcpy(seed + 1, offsets, sizeof(offsets));
	put_word(root, 0, 0x424a5342);
	put_word(root, 18, 3);
	put_word(root, 20, TABLES);
	memcpy(root + 28, "#~", sizeof("#~"));
	put_word(root, 32, STRINGS);
	memcpy(root + 40, "#Strings", sizeof("#Strings"));
	put_word(root, 52, BLOBS);
	memcpy(root + 60, "#Blob", sizeof("#Blob"));
	put_word(tables, 8, UINT64_C(3) << 0x30); /* One document and one method. */
	put_word(tables, 24, 1 | UINT64_C(1) << 32);
	put_word(tables, 32, 1);
	put_word(tables, 40, 1 | 6 << 16);
	memcpy(root + BLOBS, blobs, sizeof(blobs));
	for (seed[0] = 0; seed[0] < 2; seed[0]++)
		add_seed(seed, sizeof(seed));
}

FUZZ_TARGET(dotnet_lines, "il_offset_at", "metadata_cell")
