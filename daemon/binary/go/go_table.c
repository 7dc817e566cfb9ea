#include "binary/go/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAG_WRITES_SP 2
#define MAX_VALUE_STEPS (1u << 20)
#define MOST_NAMES_COMPARED (1u << 22)
#define MAX_SCANNED_BYTES (256 * MIB)
#define TEXT_START_FIELD 2 /* Words into the header, after its first eight bytes. */
#define MODULE_TEXT_FIELD 22 /* Words into runtime.moduledata. */
/* The field moves down every few releases, so several words from this one on are tried. */
#define MODULE_FUNCTION_DATA_FIELD 38
#define MODULE_FIELDS_TRIED 16
#define TREES_CHECKED 8
#define FUNCTIONS_CHECKED 256
#define INLINE_VALUES_INDEX 2
#define INLINE_TREE_INDEX 3

uint64_t go_pointer_at(const struct elf_file *file, uint64_t address)
{
	struct cursor bytes = elf_file_from(file, address);
	uint64_t value = elf_file_word(file, &bytes);
	struct relocation relocation;

	if (!value && elf_file_relocation(file, address, &relocation))
		return relocation.addend;
	return value;
}

/* runtime.moduledata begins with the table's address, and then that of the names in it. */
static uint64_t find_module(const struct go_table *table, const struct elf_file *file)
{
	uint64_t names =
		table->address + (table->names.at - elf_file_from(file, table->address).at);
	struct elf_section section;

	if (elf_file_section(file, ".go.module", &section))
		return section.header.sh_addr;
	for (size_t i = 0; i < file->segments.count; i++) {
		const GElf_Phdr *segment = &file->segments.items[i];
		struct cursor bytes = elf_file_range(file, segment->p_offset,
		                                     MIN(segment->p_filesz, MAX_SCANNED_BYTES));
		size_t size = bytes.left;

		while (segment->p_type == PT_LOAD && segment->p_flags & PF_W && bytes.left) {
			uint64_t address = segment->p_vaddr + (size - bytes.left);

			elf_file_pace_scan(file, bytes.left / 8, 8);
			if (elf_file_word(file, &bytes) == table->address &&
			    elf_file_word(file, &(struct cursor){bytes.at, bytes.left}) == names)
				return address;
		}
	}
	return 0;
}

static uint64_t find_text_start(const struct go_table *table, const struct elf_file *file,
                                uint64_t word_size)
{
	uint64_t start = go_pointer_at(file, table->address + 8 + TEXT_START_FIELD * word_size);

	/* Go 1.26 took the field out of the header. */
	return start
	               ?: go_pointer_at(file,
	                                find_module(table, file) + MODULE_TEXT_FIELD * word_size);
}

static bool read_header(struct go_table *table, const struct elf_file *file, uint64_t address)
{
	struct cursor whole = elf_file_from(file, address), header = whole;
	struct go_table found = {.address = address};
	uint32_t magic = cursor_u32(&header);
	uint16_t padding = cursor_u16(&header);

	found.instruction_size = cursor_u8(&header);
	uint8_t word_size = cursor_u8(&header);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding || !found.instruction_size ||
	    found.instruction_size > 4 || word_size != (elf_file_is_32_bit(file) ? 4 : 8))
		return false;
	found.has_start_lines = magic == MAGIC_1_20;
	found.function_count = elf_file_word(file, &header);
	cursor_bytes(&header, 2 * word_size);
	found.names = cursor_after(whole, elf_file_word(file, &header));
	found.units = cursor_after(whole, elf_file_word(file, &header));
	found.files = cursor_after(whole, elf_file_word(file, &header));
	found.values = cursor_after(whole, elf_file_word(file, &header));
	found.functions = cursor_after(whole, elf_file_word(file, &header));
	if (header.overrun || found.function_count >= found.functions.left / 8)
		return false;
	found.text_start = find_text_start(&found, file, word_size);
	const GElf_Phdr *text = elf_file_segment_at(file, found.text_start);
	if (!found.text_start || !text || !(text->p_flags & PF_X))
		return false;
	*table = found;
	return true;
}

static bool is_go(const struct elf_file *file)
{
	struct elf_section section;
	struct cursor id;

	return elf_file_section(file, ".go.buildinfo", &section) ||
	       elf_file_note(file, "Go", NOTE_GO_BUILD_ID, &id);
}

/* An external linker folds the table into another section, and a packer drops the sections. */
static void scan_for_header(struct go_table *table, const struct elf_file *file)
{
	size_t budget = MAX_SCANNED_BYTES;
	unsigned attempts = 16;

	for (size_t i = file->segments.count; i-- > 0;) {
		const GElf_Phdr *segment = &file->segments.items[i];
		struct cursor bytes = elf_file_range(file, segment->p_offset, segment->p_filesz);

		if (segment->p_type != PT_LOAD || segment->p_flags & PF_X)
			continue;
		for (uint64_t address = segment->p_vaddr; bytes.left && budget && attempts;
		     address += 8, budget -= 8) {
			uint64_t word = cursor_u64(&bytes);

			elf_file_pace_scan(file, budget / 8, 8);
			if ((word & 0xf3fafffffffffffe) != MAGIC_1_18 || !(word >> 56))
				continue;
			if (read_header(table, file, address))
				return;
			attempts--;
		}
	}
}

void go_table_init(struct go_table *table, const struct elf_file *file)
{
	struct elf_section section;

	*table = (struct go_table){0};
	if (elf_file_section(file, ".gopclntab", &section) ||
	    elf_file_section(file, ".data.rel.ro.gopclntab", &section))
		read_header(table, file, section.header.sh_addr);
	else if (is_go(file))
		scan_for_header(table, file);
}

/* A pc-value table is a list of pairs: a change of value, and how many instructions it lasts. */
static bool value_at(const struct go_table *table, uint32_t start, uint64_t offset, int32_t *ret)
{
	struct cursor changes = cursor_after(table->values, start);
	uint64_t end = 0;
	uint32_t value = -1;

	for (unsigned i = 0; start && i < MAX_VALUE_STEPS; i++) {
		int64_t change = cursor_zigzag(&changes);

		end += cursor_varint(&changes) * table->instruction_size;
		if (changes.overrun || (change == 0 && i > 0))
			break;
		value += (uint32_t)change;
		if (offset < end) {
			*ret = (int32_t)value;
			return true;
		}
	}
	return false;
}

static uint32_t word_at(struct cursor words, uint64_t index)
{
	words = cursor_after(words, index * 4);
	return cursor_u32(&words);
}

bool go_table_find(const struct go_table *table, struct elf_addr at, struct go_function *ret)
{
	uint64_t offset = at.v - table->text_start;
	size_t after = PARTITION_POINT(table->function_count, i,
	                               word_at(table->functions, 2 * i) <= offset);
	if (after == 0 || offset >= word_at(table->functions, 2 * after))
		return false;

	struct cursor record =
		cursor_after(table->functions, word_at(table->functions, 2 * after - 1));
	ret->entry = table->text_start + cursor_u32(&record);
	ret->name = cursor_after(table->names, cursor_u32(&record));
	cursor_bytes(&record, 8); /* The size of the arguments, and where deferred calls run. */
	uint32_t frame_sizes = cursor_u32(&record);
	ret->file_values = cursor_u32(&record);
	ret->line_values = cursor_u32(&record);
	uint32_t table_count = cursor_u32(&record);
	ret->unit = cursor_u32(&record);
	ret->start_line = table->has_start_lines ? cursor_u32(&record) : 0;
	cursor_u8(&record);
	ret->switches_stack = cursor_u8(&record) & FLAG_WRITES_SP;
	uint8_t data_count = cursor_u16(&record) >> 8;
	/* Next come the offsets of the function's pcdata tables, and then of its funcdata. */
	ret->inline_values = table_count > INLINE_VALUES_INDEX && data_count > INLINE_TREE_INDEX
	                             ? word_at(record, INLINE_VALUES_INDEX)
	                             : 0;
	ret->inline_tree = word_at(record, (uint64_t)table_count + INLINE_TREE_INDEX);
	/* The table of frame sizes ends with the function, so padding after it is not found. */
	return !record.overrun && value_at(table, frame_sizes, at.v - ret->entry, &ret->frame_size);
}

struct elf_addr go_table_entry(const struct go_table *table, uint64_t index)
{
	return (struct elf_addr){table->text_start + word_at(table->functions, 2 * index)};
}

struct elf_addr go_table_named(const struct go_table *table, const char *name)
{
	size_t size = strlen(name) + 1;

	for (uint64_t i = 0; i < MIN(table->function_count, MOST_NAMES_COMPARED); i++) {
		struct cursor record =
			cursor_after(table->functions, word_at(table->functions, 2 * i + 1));
		struct cursor text = cursor_after(table->names, word_at(record, 1));
		if (text.left >= size && memcmp(text.at, name, size) == 0)
			return (struct elf_addr){table->text_start + word_at(record, 0)};
	}
	return (struct elf_addr){0};
}

static bool find_position(const struct go_table *table, const struct go_function *function,
                          struct go_place *place)
{
	uint64_t offset = place->at.v - function->entry;
	int32_t file, line;

	if (!value_at(table, function->file_values, offset, &file) ||
	    !value_at(table, function->line_values, offset, &line) || file < 0 || line < 0)
		return false;
	place->file =
		cursor_after(table->files, word_at(table->units, (uint64_t)function->unit + file));
	place->line = line;
	return true;
}

static int32_t inlined_call_at(const struct go_table *table, const struct go_function *function,
                               uint64_t offset)
{
	int32_t index;

	return value_at(table, function->inline_values, offset, &index) ? index : -1;
}

/* False unless the inline tree's entry has a valid name, and its call lies in an earlier entry. */
static bool read_inlined(const struct go_table *table, struct cursor function_data,
                         const struct go_function *function, int32_t index, struct go_place *place,
                         struct elf_addr *ret_call)
{
	/* In words. Before Go 1.20 an entry also had a file and a line, in front of the name. */
	unsigned entry_size = table->has_start_lines ? 4 : 5;
	unsigned name_field = table->has_start_lines ? 1 : 3;

	if (index < 0)
		return false;
	struct cursor entry = cursor_after(function_data,
	                                   function->inline_tree +
	                                           4 * ((uint64_t)index * entry_size + name_field));
	place->name = cursor_after(table->names, word_at(entry, 0) - 1);
	uint32_t call = word_at(entry, 1);
	place->start_line = table->has_start_lines ? word_at(entry, 2) : 0;
	ret_call->v = function->entry + call;
	return place->name.left && cursor_u8(&place->name) == 0 &&
	       value_at(table, function->line_values, call, &(int32_t){0}) &&
	       inlined_call_at(table, function, call) < index;
}

static bool holds_trees(const struct go_table *table, struct cursor data)
{
	size_t trees = 0, sound = 0;
	struct go_function function;

	for (uint64_t i = 0;
	     i < MIN(table->function_count, FUNCTIONS_CHECKED) && trees < TREES_CHECKED; i++) {
		struct elf_addr at = {table->text_start + word_at(table->functions, 2 * i)};
		if (!go_table_find(table, at, &function) || !function.inline_values)
			continue;
		trees++;
		sound += read_inlined(table, data, &function, 0, &(struct go_place){0}, &at);
	}
	/* A majority will do: read_inlined() rejects the first name, which no NUL precedes. */
	return sound > trees / 2;
}

struct cursor go_table_function_data(const struct go_table *table, const struct elf_file *file)
{
	uint64_t module = table->function_count ? find_module(table, file) : 0;

	for (uint64_t i = 0; module && i < MODULE_FIELDS_TRIED; i++) {
		uint64_t field =
			(MODULE_FUNCTION_DATA_FIELD + i) * (elf_file_is_32_bit(file) ? 4 : 8);
		struct cursor data = elf_file_from(file, go_pointer_at(file, module + field));
		if (holds_trees(table, data))
			return data;
	}
	return (struct cursor){.overrun = true};
}

size_t go_table_places(const struct go_table *table, struct cursor function_data,
                       struct elf_addr at, struct go_place ret[MOST_GO_PLACES])
{
	struct go_function function;

	if (!go_table_find(table, at, &function))
		return 0;
	for (size_t count = 1;; count++) {
		struct go_place *place = &ret[count - 1];
		place->at = at;
		if (!find_position(table, &function, place))
			return 0;
		int32_t index = inlined_call_at(table, &function, at.v - function.entry);
		if (count < MOST_GO_PLACES &&
		    read_inlined(table, function_data, &function, index, place, &at))
			continue;
		place->name = function.name;
		place->start_line = function.start_line;
		return count;
	}
}
