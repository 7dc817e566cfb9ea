#include "binary/cfi.h"

#include <dwarf.h>
#include <fcntl.h>

#include "base/budget.h"
#include "binary/cfi_bounds.h"
#include "binary/cfi_rule.h"

/* libdw keeps each entry that it has parsed, so it is started afresh now and then. */
#define MAX_LOOKUPS 4096
#define LIBDW_BYTES_PER_LOOKUP 112
#define LIBDW_BASE_BYTES (2 * KIB)
/* Without an index it parses and keeps every entry up to the one it wants. */
#define LIBDW_BYTES_PER_UNINDEXED_BYTE 4
#define MAX_UNINDEXED_BYTES \
	(budget_limit(SHARE_ONE_TABLE, 32 * MIB) / LIBDW_BYTES_PER_UNINDEXED_BYTE)
/* To reach .debug_frame it inflates every debug section. */
#define MAX_INFLATED_BYTES budget_limit(SHARE_ONE_TABLE, 16 * MIB)
/* About the longest run of pops before a return. */
#define EPILOGUE_SIZE 32

struct cfi {
	const struct elf_file *file;
	Dwarf_CFI *eh_frame;
	size_t lookups;
	size_t unindexed_bytes;

	/* The table in .eh_frame_hdr: pairs of 32-bit offsets from `index_base`. */
	struct cursor index;
	uint64_t index_base, index_offset; /* The segment's address, and its place in the file. */
	/* In its place, for a file without one. */
	VECTOR(uint64_t) starts;
	bool starts_loaded;

	bool debug_frame_tried;
	struct elf_file *debug_view; /* A second handle, which owns the inflated sections. */
	Dwarf *dwarf;
	Dwarf_CFI *debug_frame;
	size_t debug_frame_memory;
};

static void find_index(struct cfi *cfi)
{
	const GElf_Phdr *segment = elf_file_segment(cfi->file, PT_GNU_EH_FRAME);
	/* A version, then the encodings of the section's address, the count and the table. */
	static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
	                                DW_EH_PE_datarel | DW_EH_PE_sdata4};

	if (!segment)
		return;
	struct cursor bytes = elf_file_range(cfi->file, segment->p_offset, segment->p_filesz);
	const void *head = cursor_bytes(&bytes, sizeof(usual) + 4);
	if (!head || memcmp(head, usual, sizeof(usual)) != 0)
		return;
	size_t count = cursor_u32(&bytes);
	cfi->index = cursor_slice(&bytes, count * 8);
	cfi->index_base = segment->p_vaddr;
	cfi->index_offset = segment->p_offset;
}

/*
 * libdw overlooks an index that follows .eh_frame, as gold's and mold's do, and then parses and
 * keeps every entry: 16 MB for LLVM. With the section's name hidden it goes by the segment.
 */
static Dwarf_CFI *open_eh_frame(const struct cfi *cfi)
{
	struct elf_section section;

	if (!cfi->index.left || !elf_file_section(cfi->file, ".eh_frame", &section))
		return dwarf_getcfi_elf(cfi->file->elf);
	Elf_Scn *handle = elf_getscn(cfi->file->elf, section.index);
	GElf_Shdr nameless = section.header;
	nameless.sh_name = 0;
	gelf_update_shdr(handle, &nameless);
	Dwarf_CFI *table = dwarf_getcfi_elf(cfi->file->elf);
	gelf_update_shdr(handle, &section.header);
	return table;
}

struct cfi *cfi_create(const struct elf_file *file)
{
	struct cfi *cfi = NEW(struct cfi);
	struct elf_section section;

	cfi->file = file;
	find_index(cfi);
	if (!cfi->index.left && elf_file_section(file, ".eh_frame", &section))
		cfi->unindexed_bytes = section.bytes.left;
	if (cfi->unindexed_bytes > MAX_UNINDEXED_BYTES ||
	    (cfi->unindexed_bytes && !cfi_section_is_modest(file, section.bytes, true)))
		cfi->unindexed_bytes = 0;
	else if (cfi->index.left || cfi->unindexed_bytes)
		cfi->eh_frame = open_eh_frame(cfi);
	return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
	if (!cfi)
		return;
	dwarf_cfi_end(cfi->eh_frame);
	dwarf_end(cfi->dwarf);
	elf_file_destroy(cfi->debug_view);
	free(cfi->starts.items);
	free(cfi);
}

static Dwarf_Frame *row_of(Dwarf_CFI *table, struct elf_addr at)
{
	Dwarf_Frame *row;

	return table && dwarf_cfi_addrframe(table, at.v, &row) == 0 ? row : NULL;
}

static uint64_t start_of(const struct cfi *cfi, size_t position)
{
	if (!cfi->index.left)
		return cfi->starts.items[position];
	struct cursor entry = cursor_after(cfi->index, position * 8);
	return cfi->index_base + (int32_t)cursor_u32(&entry);
}

static size_t starts_up_to(const struct cfi *cfi, struct elf_addr at)
{
	size_t low = 0, high = cfi->index.left ? cfi->index.left / 8 : cfi->starts.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (start_of(cfi, middle) <= at.v)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Without an index, the whole section was checked at the start. */
static Dwarf_Frame *checked_row(const struct cfi *cfi, struct elf_addr at)
{
	if (!cfi->index.left)
		return row_of(cfi->eh_frame, at);

	size_t before = starts_up_to(cfi, at);
	if (before == 0)
		return NULL;
	struct cursor place = cursor_after(cfi->index, before * 8 - 4);
	uint64_t offset = cfi->index_offset + (int32_t)cursor_u32(&place);
	return cfi_entry_is_modest(cfi->file, cfi->file->bytes, offset) ? row_of(cfi->eh_frame, at)
	                                                                : NULL;
}

static Dwarf_Frame *eh_frame_row(struct cfi *cfi, struct elf_addr at)
{
	if (cfi->eh_frame && cfi->index.left && ++cfi->lookups > MAX_LOOKUPS) {
		dwarf_cfi_end(cfi->eh_frame);
		cfi->eh_frame = open_eh_frame(cfi);
		cfi->lookups = 1;
	}
	return checked_row(cfi, at);
}

static uint64_t inflated_size(const struct elf_file *file, const struct elf_section *section)
{
	struct cursor bytes = section->bytes;

	if (section->header.sh_flags & SHF_COMPRESSED) {
		elf_file_word(file, &bytes);
		return elf_file_word(file, &bytes);
	}
	/* The older GNU form. */
	if (!(section->header.sh_flags & SHF_ALLOC) && bytes.left > 12 &&
	    memcmp(cursor_bytes(&bytes, 4), "ZLIB", 4) == 0)
		return __builtin_bswap64(cursor_u64(&bytes));
	return 0;
}

static void open_debug_frame(struct cfi *cfi)
{
	struct elf_section frames, section;
	uint64_t inflated = 0;

	cfi->debug_frame_tried = true;
	if (!elf_file_section(cfi->file, ".debug_frame", &frames))
		return;
	for (size_t i = 1; elf_file_section_by_index(cfi->file, i, &section); i++)
		inflated += MIN(inflated_size(cfi->file, &section), MAX_INFLATED_BYTES + 1);
	uint64_t size = MAX(frames.bytes.left, inflated_size(cfi->file, &frames));
	if (inflated > MAX_INFLATED_BYTES || size > MAX_UNINDEXED_BYTES ||
	    elf_file_open(fcntl(cfi->file->fd, F_DUPFD_CLOEXEC, 0), &cfi->debug_view) < 0)
		return;
	cfi->dwarf = dwarf_begin_elf(cfi->debug_view->elf, DWARF_C_READ, NULL);
	/* Only now is it inflated. */
	Elf_Data *data = elf_getdata(elf_getscn(cfi->debug_view->elf, frames.index), NULL);
	if (data && data->d_buf &&
	    cfi_section_is_modest(cfi->file, cursor_over(data->d_buf, data->d_size), false))
		cfi->debug_frame = dwarf_getcfi(cfi->dwarf);
	cfi->debug_frame_memory = inflated + size * LIBDW_BYTES_PER_UNINDEXED_BYTE;
}

bool cfi_find_rule(struct cfi *cfi, struct elf_addr at, struct unwind_rule *ret)
{
	AUTO_FREE Dwarf_Frame *row = eh_frame_row(cfi, at);

	if (!row && !cfi->debug_frame_tried)
		open_debug_frame(cfi);
	if (!row)
		row = row_of(cfi->debug_frame, at);
	if (row)
		*ret = cfi_rule(row, at, cfi->file->header.e_machine == EM_386);
	return row;
}

static bool row_ends_at(struct cfi *cfi, uint64_t address, uint64_t end)
{
	AUTO_FREE Dwarf_Frame *row = checked_row(cfi, (struct elf_addr){address});
	Dwarf_Addr found;

	return row && dwarf_frame_info(row, NULL, &found, NULL) >= 0 && found == end;
}

bool cfi_find_plain_row(struct cfi *cfi, struct elf_addr at, struct unwind_rule *ret,
                        struct elf_range *ret_range)
{
	AUTO_FREE Dwarf_Frame *row = eh_frame_row(cfi, at);
	Dwarf_Addr start, end;
	Dwarf_Op *cfa;
	size_t operations;
	bool is_signal;

	if (!row || dwarf_frame_info(row, &start, &end, &is_signal) < 0 || is_signal ||
	    at.v < start || at.v >= end || dwarf_frame_cfa(row, &cfa, &operations) != 0 ||
	    operations != 1)
		return false;
	*ret = cfi_rule(row, at, cfi->file->header.e_machine == EM_386);
	/* After an epilogue in mid-function, libdw gives the start of the row that it restores. */
	if (!row_ends_at(cfi, start, end)) {
		start += EPILOGUE_SIZE;
		if (start > at.v || !row_ends_at(cfi, start, end))
			start = at.v;
	}
	*ret_range = (struct elf_range){start, end};
	return true;
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Static executables have no index. Their entries all give their start relative to themselves. */
static void load_starts(struct cfi *cfi)
{
	struct elf_section section;

	cfi->starts_loaded = true;
	if (!elf_file_section(cfi->file, ".eh_frame", &section))
		return;
	for (struct cursor rest = section.bytes; rest.left;) {
		struct cursor entry = cursor_slice(&rest, cursor_u32(&rest));
		bool describes_function = cursor_u32(&entry) != 0;
		uint64_t field = section.header.sh_addr + (entry.at - section.bytes.at);
		int32_t distance = (int32_t)cursor_u32(&entry);

		if (describes_function && !entry.overrun)
			VECTOR_PUSH(cfi->starts, field + distance);
	}
	sort_array(cfi->starts.items, cfi->starts.count, sizeof(uint64_t), compare_addresses);
}

/* libdw tells whether an entry covers an address, but not where that entry begins. */
bool cfi_function_start(struct cfi *cfi, struct elf_addr at, struct elf_addr *ret)
{
	AUTO_FREE Dwarf_Frame *row = eh_frame_row(cfi, at);

	if (!row)
		return false;
	if (!cfi->index.left && !cfi->starts_loaded)
		load_starts(cfi);
	size_t before = starts_up_to(cfi, at);
	if (before > 0)
		ret->v = start_of(cfi, before - 1);
	return before > 0;
}

size_t cfi_memory(const struct cfi *cfi)
{
	if (!cfi)
		return 0;
	return LIBDW_BASE_BYTES + cfi->lookups * LIBDW_BYTES_PER_LOOKUP +
	       cfi->unindexed_bytes * LIBDW_BYTES_PER_UNINDEXED_BYTE +
	       cfi->starts.capacity * sizeof(uint64_t) + elf_file_memory(cfi->debug_view) +
	       cfi->debug_frame_memory;
}

void cfi_release_pages(const struct cfi *cfi)
{
	if (cfi)
		elf_file_release_pages(cfi->debug_view);
}
