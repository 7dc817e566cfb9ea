#include "binary/cfi/cfi.h"

#include <dwarf.h>

#include "binary/cfi/cfi_row.h"
#include "binary/elf/compressed.h"
#include "model/budget.h"

#define MAX_INDEX_BYTES budget_limit(SHARE_ONE_TABLE, 16 * MIB)
#define MAX_INFLATED_BYTES budget_limit(SHARE_ONE_TABLE, 16 * MIB)
#define USUAL_ENTRY_SIZE 64

struct indexed_entry {
	uint64_t start, offset;
};

/* A section for which the linker made no index, as in a static executable. */
struct unindexed {
	bool is_loaded;
	struct cfi_section section;
	VECTOR(struct indexed_entry) entries;
	struct buffer inflated;
};

struct cfi {
	const struct elf_file *file;
	/* The table in .eh_frame_hdr: pairs of 32-bit offsets from `index_base`. */
	struct cursor index;
	uint64_t index_base;
	/* The segment that holds the entry last found through `index`. */
	struct cfi_section segment;
	struct unindexed eh_frame, debug_frame;
};

struct cfi *cfi_create(const struct elf_file *file)
{
	/* A version, then the encodings of the section's address, the count and the table. */
	static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
	                                DW_EH_PE_datarel | DW_EH_PE_sdata4};
	const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	struct cfi *cfi = NEW(struct cfi);

	cfi->file = file;
	if (!segment)
		return cfi;
	struct cursor bytes = elf_file_range(file, segment->p_offset, segment->p_filesz);
	const void *head = cursor_bytes(&bytes, sizeof(usual) + 4);
	if (!head || memcmp(head, usual, sizeof(usual)) != 0)
		return cfi;
	size_t count = cursor_u32(&bytes);
	cfi->index = cursor_slice(&bytes, count * 8);
	cfi->index_base = segment->p_vaddr;
	return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
	if (!cfi)
		return;
	free(cfi->eh_frame.entries.items);
	free(cfi->debug_frame.entries.items);
	buffer_deinit(&cfi->eh_frame.inflated);
	buffer_deinit(&cfi->debug_frame.inflated);
	free(cfi);
}

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct indexed_entry *)left)->start,
	               ((const struct indexed_entry *)right)->start);
}

static void load(const struct elf_file *file, struct unindexed *table, bool is_eh_frame)
{
	struct elf_section section;
	struct cfi_entry entry;
	uint64_t offset = 0;

	table->is_loaded = true;
	if (!elf_file_section(file, is_eh_frame ? ".eh_frame" : ".debug_frame", &section))
		return;
	table->section = (struct cfi_section){
		section_contents(file, &section, MAX_INFLATED_BYTES, &table->inflated),
		section.header.sh_addr, is_eh_frame, elf_file_is_32_bit(file)};
	for (size_t step = 0; step < MAX_INDEX_BYTES / sizeof(struct indexed_entry); step++) {
		elf_file_pace_scan(file, step, USUAL_ENTRY_SIZE);
		/* The entries of functions that the linker left out start at 0. */
		if (cfi_entry_read(&table->section, offset, &entry) && entry.code.start)
			VECTOR_PUSH(table->entries,
			            (struct indexed_entry){entry.code.start, offset});
		offset = cfi_entry_next(&table->section, offset);
		if (!offset)
			break;
	}
	sort_array(table->entries.items, table->entries.count, sizeof(struct indexed_entry),
	           by_start);
}

/* If `table` is NULL it reads the linker's index, and `offset` is then an address. */
static struct indexed_entry entry_at(const struct cfi *cfi, const struct unindexed *table,
                                     size_t position)
{
	if (table)
		return table->entries.items[position];
	struct cursor pair = cursor_after(cfi->index, position * 8);
	uint64_t start = cfi->index_base + (int32_t)cursor_u32(&pair);
	return (struct indexed_entry){start, cfi->index_base + (int32_t)cursor_u32(&pair)};
}

static bool read_at_address(struct cfi *cfi, uint64_t address, struct cfi_entry *ret)
{
	const GElf_Phdr *segment = elf_file_segment_at(cfi->file, address);

	if (!segment)
		return false;
	cfi->segment = (struct cfi_section){elf_file_from(cfi->file, segment->p_vaddr),
	                                    segment->p_vaddr, true, elf_file_is_32_bit(cfi->file)};
	return cfi_entry_read(&cfi->segment, address - segment->p_vaddr, ret);
}

static bool find_entry(struct cfi *cfi, bool in_eh_frame, struct elf_addr at, struct cfi_entry *ret)
{
	struct unindexed *table = !in_eh_frame      ? &cfi->debug_frame
	                          : cfi->index.left ? NULL
	                                            : &cfi->eh_frame;

	if (table && !table->is_loaded)
		load(cfi->file, table, in_eh_frame);
	size_t after = PARTITION_POINT(table ? table->entries.count : cfi->index.left / 8, i,
	                               entry_at(cfi, table, i).start <= at.v);
	if (after == 0)
		return false;
	uint64_t offset = entry_at(cfi, table, after - 1).offset;
	return (table ? cfi_entry_read(&table->section, offset, ret)
	              : read_at_address(cfi, offset, ret)) &&
	       at.v >= ret->code.start && at.v < ret->code.end;
}

bool cfi_find_rule(struct cfi *cfi, struct elf_addr at, struct unwind_rule *ret)
{
	struct cfi_entry entry;
	struct cfi_row row;

	if ((!find_entry(cfi, true, at, &entry) && !find_entry(cfi, false, at, &entry)) ||
	    !cfi_row_find(&entry, at, &row))
		return false;
	*ret = cfi_rule(&entry, &row, at);
	return true;
}

bool cfi_find_plain_row(struct cfi *cfi, struct elf_addr at, struct unwind_rule *ret,
                        struct elf_range *ret_range)
{
	struct cfi_entry entry;
	struct cfi_row row;

	if (!find_entry(cfi, true, at, &entry) || entry.is_signal_frame ||
	    !cfi_row_find(&entry, at, &row) || row.state.cfa_expression)
		return false;
	*ret = cfi_rule(&entry, &row, at);
	*ret_range = row.range;
	return true;
}

bool cfi_function_range(struct cfi *cfi, struct elf_addr at, struct elf_range *ret)
{
	struct cfi_entry entry;

	if (!find_entry(cfi, true, at, &entry))
		return false;
	*ret = entry.code;
	return true;
}

bool cfi_function_start(struct cfi *cfi, struct elf_addr at, struct elf_addr *ret)
{
	struct elf_range range;

	if (!cfi_function_range(cfi, at, &range))
		return false;
	ret->v = range.start;
	return true;
}

size_t cfi_memory(const struct cfi *cfi)
{
	if (!cfi)
		return 0;
	size_t entries = cfi->eh_frame.entries.capacity + cfi->debug_frame.entries.capacity;
	return sizeof(*cfi) + entries * sizeof(struct indexed_entry) +
	       cfi->eh_frame.inflated.capacity + cfi->debug_frame.inflated.capacity;
}
