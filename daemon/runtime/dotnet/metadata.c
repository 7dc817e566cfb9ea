#include "runtime/dotnet/metadata.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "runtime/dotnet/pe_file.h"

#define MOST_STREAMS 8
#define DEEPEST_NESTING 8
#define LONGEST_PART 256

enum {
	MODULE,
	TYPE_REF,
	TYPE_DEF,
	FIELD = 0x04,
	METHOD_DEF = 0x06,
	PARAM = 0x08,
	INTERFACE_IMPL,
	MEMBER_REF,
	DECL_SECURITY = 0x0e,
	STAND_ALONE_SIG = 0x11,
	EVENT = 0x14,
	PROPERTY = 0x17,
	MODULE_REF = 0x1a,
	TYPE_SPEC,
	ASSEMBLY = 0x20,
	ASSEMBLY_REF = 0x23,
	FILE_TABLE = 0x26,
	EXPORTED_TYPE,
	MANIFEST_RESOURCE,
	NESTED_CLASS,
	GENERIC_PARAM,
	METHOD_SPEC,
	GENERIC_PARAM_CONSTRAINT,
	DOCUMENT = 0x30,
	METHOD_DEBUG_INFORMATION,
	TABLE_COUNT = 64
};

#define IN(table) (UINT64_C(1) << (table))

/* Kinds of index column. Each refers to a row in one of `tables`; its low `tag_bits` say which. */
static const struct {
	char letter;
	uint8_t tag_bits;
	uint64_t tables;
} indexes[] = {
	{'T', 0, IN(TYPE_DEF)},
	{'F', 0, IN(FIELD)},
	{'M', 0, IN(METHOD_DEF)},
	{'P', 0, IN(PARAM)},
	{'E', 0, IN(EVENT)},
	{'Y', 0, IN(PROPERTY)},
	{'U', 0, IN(MODULE_REF)},
	{'A', 0, IN(ASSEMBLY_REF)},
	{'D', 0, IN(DOCUMENT)},
	{'r', 2, IN(MODULE) | IN(MODULE_REF) | IN(ASSEMBLY_REF) | IN(TYPE_REF)},
	{'t', 2, IN(TYPE_DEF) | IN(TYPE_REF) | IN(TYPE_SPEC)},
	{'p', 3, IN(TYPE_DEF) | IN(TYPE_REF) | IN(MODULE_REF) | IN(METHOD_DEF) | IN(TYPE_SPEC)},
	{'c', 2, IN(FIELD) | IN(PARAM) | IN(PROPERTY)},
	{'a', 5,
         IN(METHOD_DEF) | IN(FIELD) | IN(TYPE_REF) | IN(TYPE_DEF) | IN(PARAM) | IN(INTERFACE_IMPL) |
                 IN(MEMBER_REF) | IN(MODULE) | IN(DECL_SECURITY) | IN(PROPERTY) | IN(EVENT) |
                 IN(STAND_ALONE_SIG) | IN(MODULE_REF) | IN(TYPE_SPEC) | IN(ASSEMBLY) |
                 IN(ASSEMBLY_REF) | IN(FILE_TABLE) | IN(EXPORTED_TYPE) | IN(MANIFEST_RESOURCE) |
                 IN(GENERIC_PARAM) | IN(GENERIC_PARAM_CONSTRAINT) | IN(METHOD_SPEC)},
	{'k', 3, IN(METHOD_DEF) | IN(MEMBER_REF)},
	{'f', 1, IN(FIELD) | IN(PARAM)},
	{'d', 2, IN(TYPE_DEF) | IN(METHOD_DEF) | IN(ASSEMBLY)},
	{'e', 1, IN(EVENT) | IN(PROPERTY)},
	{'m', 1, IN(METHOD_DEF) | IN(MEMBER_REF)},
	{'w', 1, IN(FIELD) | IN(METHOD_DEF)},
	{'i', 2, IN(FILE_TABLE) | IN(ASSEMBLY_REF) | IN(EXPORTED_TYPE)},
};

/*
 * The columns of every table, needed because the tables lie end to end. A digit is a size in bytes;
 * s, g and b are indexes into the heaps of strings, GUIDs and blobs; any other letter is from
 * `indexes`. A PDB has none of the tables before DOCUMENT.
 */
static const char *const columns[METHOD_DEBUG_INFORMATION + 1] = {
	"2sggg",
	"rss",
	"4sstFM",
	"F",
	"2sb",
	"M",
	"422sbP",
	"P",
	"22s",
	"Tt",
	"psb",
	"2cb",
	"akb",
	"fb",
	"2db",
	"24T",
	"4F",
	"b",
	"TE",
	"E",
	"2st",
	"TY",
	"Y",
	"2sb",
	"2Me",
	"Tmm",
	"s",
	"b",
	"2wsU",
	"4F",
	"44",
	"4",
	"422224bss",
	"4",
	"444",
	"22224bssb",
	"4A",
	"444A",
	"4sb",
	"44ssi",
	"44si",
	"TT",
	[DOCUMENT] = "bgbg",
	"Db",
};

static unsigned column_size(char letter, const uint32_t *rows, uint8_t wide_heaps)
{
	const char *heaps = "sgb", *heap = strchr(heaps, letter);

	if (heap)
		return wide_heaps >> (heap - heaps) & 1 ? 4 : 2;
	for (size_t i = 0; i < ARRAY_LENGTH(indexes); i++) {
		for (int table = 0; indexes[i].letter == letter && table < TABLE_COUNT; table++)
			if (indexes[i].tables & IN(table) &&
			    rows[table] >> (16 - indexes[i].tag_bits))
				return 4;
		if (indexes[i].letter == letter)
			return 2;
	}
	return letter - '0';
}

static void read_tables(struct vm_memory *vm, uint64_t stream, struct metadata *ret)
{
	uint8_t wide_heaps = vm_u8(vm, stream + 6);
	uint64_t present = vm_u64(vm, stream + 8), at = stream + 24;
	uint32_t rows[TABLE_COUNT] = {0};

	for (int table = 0; table < TABLE_COUNT; table++)
		if (present & IN(table))
			rows[table] = vm_u32(vm, (at += 4) - 4);
	for (int table = 0; table <= METHOD_DEBUG_INFORMATION; table++) {
		struct metadata_table each = {at, rows[table]};
		for (const char *column = columns[table] ?: ""; *column; column++)
			each.row_size += column_size(*column, rows, wide_heaps);
		at += (uint64_t)each.rows * each.row_size;
		if (table == TYPE_DEF)
			ret->types = each;
		else if (table == METHOD_DEF)
			ret->methods = each;
		else if (table == NESTED_CLASS)
			ret->nestings = each;
		else if (table == DOCUMENT)
			ret->documents = each;
		else if (table == METHOD_DEBUG_INFORMATION)
			ret->method_lines = each;
	}
	ret->string_size = column_size('s', rows, wide_heaps);
	ret->blob_size = column_size('b', rows, wide_heaps);
	ret->type_size = column_size('T', rows, wide_heaps);
	ret->method_size = column_size('M', rows, wide_heaps);
}

struct metadata metadata_read(struct vm_memory *vm, uint64_t image)
{
	struct pe_file file = pe_file_at(vm, image);
	uint64_t root = pe_metadata_root(&file);

	if (!root)
		return (struct metadata){0};
	struct metadata metadata = metadata_read_root(vm, root);
	struct pe_data symbols = pe_debug_data(&file, PE_CODE_VIEW);
	if (metadata.strings && symbols.start)
		vm_read(vm, symbols.start + 4, metadata.symbols_id, sizeof(metadata.symbols_id));
	vm->failed &= !metadata.strings;
	return metadata;
}

struct metadata metadata_read_root(struct vm_memory *vm, uint64_t root)
{
	struct metadata metadata = {0};

	if (vm_u32(vm, root) != METADATA_SIGNATURE)
		return metadata;
	uint64_t at = root + 16 + vm_u32(vm, root + 12) + 4;
	for (int left = MIN(vm_u16(vm, at - 2), MOST_STREAMS); left--;) {
		char name[32];
		vm_text(vm, at + 8, name, sizeof(name));
		if (text_equal(name, "#Strings"))
			metadata.strings = root + vm_u32(vm, at);
		else if (text_equal(name, "#Blob"))
			metadata.blobs = root + vm_u32(vm, at);
		else if (text_equal(name, "#Pdb"))
			vm_read(vm, root + vm_u32(vm, at), metadata.symbols_id,
			        sizeof(metadata.symbols_id));
		else if (text_equal(name, "#~"))
			read_tables(vm, root + vm_u32(vm, at), &metadata);
		at += 8 + (strlen(name) + 4) / 4 * 4;
	}
	return vm->failed || !metadata.strings ? (struct metadata){0} : metadata;
}

uint32_t metadata_cell(struct vm_memory *vm, struct metadata_table table, uint32_t row,
                       unsigned offset, unsigned size)
{
	uint64_t at = table.start + (uint64_t)(row - 1) * table.row_size + offset;

	return size == 4 ? vm_u32(vm, at) : vm_u16(vm, at);
}

/* The last row whose sorted column is not above `value`, or 0. */
static uint32_t search(struct vm_memory *vm, struct metadata_table table, unsigned offset,
                       unsigned size, uint32_t value)
{
	uint32_t low = 0, high = table.rows;

	while (low < high) {
		uint32_t middle = high - (high - low) / 2;
		if (metadata_cell(vm, table, middle, offset, size) <= value)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

struct part {
	char text[LONGEST_PART];
};

static struct part string_at(struct vm_memory *vm, const struct metadata *metadata,
                             struct metadata_table table, uint32_t row, unsigned offset)
{
	struct part part;

	vm_text(vm,
	        metadata->strings + metadata_cell(vm, table, row, offset, metadata->string_size),
	        part.text, sizeof(part.text));
	return part;
}

bool metadata_method_name(struct vm_memory *vm, const struct metadata *metadata, uint32_t row,
                          char *ret, size_t capacity)
{
	uint32_t types[DEEPEST_NESTING];
	size_t depth = 0;

	if (row - 1 >= metadata->methods.rows)
		return false;
	/* A type's last column is its first method. */
	types[depth++] =
		search(vm, metadata->types, metadata->types.row_size - metadata->method_size,
	               metadata->method_size, row);
	while (depth < DEEPEST_NESTING) {
		unsigned size = metadata->type_size;
		uint32_t nesting = search(vm, metadata->nestings, 0, size, types[depth - 1]);
		if (!nesting ||
		    metadata_cell(vm, metadata->nestings, nesting, 0, size) != types[depth - 1])
			break;
		types[depth++] = metadata_cell(vm, metadata->nestings, nesting, size, size);
	}

	struct part space = string_at(vm, metadata, metadata->types, types[depth - 1],
	                              4 + metadata->string_size);
	size_t length = snprintf(ret, capacity, "%s%s", space.text, *space.text ? "." : "");
	while (depth-- && length < capacity)
		length += snprintf(ret + length, capacity - length, "%s%c",
		                   string_at(vm, metadata, metadata->types, types[depth], 4).text,
		                   depth ? '+' : '.');
	if (length < capacity)
		snprintf(ret + length, capacity - length, "%s",
		         string_at(vm, metadata, metadata->methods, row, 8).text);
	return types[0] && !vm->failed;
}
