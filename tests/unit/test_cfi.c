/* Ember's reader of call frame information, against libdw's. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include "binary/cfi/cfi.h"
#include "binary/cfi/cfi_row.h"
#include "snapshot.h"
#include "unit.h"

static struct elf_file *open_in_test_folder(const char *name)
{
	AUTO_FREE char *path = format_text("%s/%s", test_folder(), name);
	struct elf_file *file;

	ck_assert_int_eq(elf_file_open(open(path, O_RDONLY), &file), 0);
	return file;
}

/* Without Check's assertions, each of which writes to a file. */
static bool column_agrees(struct cfi_place place, Dwarf_Frame *theirs, int column)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(theirs, column, room, &ops, &count) != 0)
		return false;
	if (place.kind == CFI_SAME_VALUE || place.kind == CFI_UNDEFINED)
		return count == 0 || column == REGISTER_SP; /* libdw fills in the ABI's rule. */
	if (place.kind == CFI_IN_REGISTER)
		return count == 1 && ops[0].number == (uint64_t)place.value;
	if (place.kind == CFI_AT_OFFSET && place.value != 0)
		return count == 2 && ops[1].atom == DW_OP_plus_uconst &&
		       ops[1].number == (uint64_t)place.value;
	return count > 0;
}

static bool row_agrees(const struct cfi_entry *entry, const struct cfi_row *row,
                       Dwarf_Frame *theirs)
{
	Dwarf_Addr end;
	Dwarf_Op *cfa;
	size_t count;
	bool is_signal;

	if (dwarf_frame_info(theirs, NULL, &end, &is_signal) != (int)entry->return_column ||
	    is_signal != entry->is_signal_frame || MIN(end, entry->code.end) != row->range.end ||
	    dwarf_frame_cfa(theirs, &cfa, &count) != 0)
		return false;
	for (int column = 0; column <= (int)entry->return_column; column++)
		if (!column_agrees(row->state.columns[column], theirs, column))
			return false;
	if (row->state.cfa_expression)
		return cfa[0].atom == *cfi_row_expression(entry, row->state.cfa_expression).at;
	return count == 1 && cfa[0].number == row->state.cfa_register &&
	       cfa[0].number2 == (uint64_t)row->state.cfa_offset;
}

static size_t compare_rows(const struct cfi_entry *entry, Dwarf_CFI *table)
{
	struct cfi_row row;
	size_t rows = 0;

	for (uint64_t at = entry->code.start; at < entry->code.end; at = row.range.end, rows++) {
		AUTO_FREE Dwarf_Frame *theirs = NULL;
		if (!cfi_row_find(entry, (struct elf_addr){at}, &row) || row.range.start != at ||
		    (dwarf_cfi_addrframe(table, at, &theirs) == 0 &&
		     !row_agrees(entry, &row, theirs)))
			ck_abort_msg("the row at %#llx differs", (unsigned long long)at);
		rows -= !theirs;
	}
	return rows;
}

START_TEST(every_row_of_real_libraries_is_as_libdw_reads_it)
{
	static const char *const libraries[] = {"libc.so.6", "libstdc++.so.6", "libcrypto.so"};

	for (size_t i = 0; i < ARRAY_LENGTH(libraries); i++) {
		shell("ln -sf $(gcc -print-file-name=%s) $T/library", libraries[i]);
		AUTO(elf_file_destroy) struct elf_file *file = open_in_test_folder("library");
		elf_version(EV_CURRENT);
		Elf *elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
		Dwarf_CFI *table = dwarf_getcfi_elf(elf);
		struct elf_section frames;
		struct cfi_entry entry;
		size_t rows = 0;

		ck_assert(elf_file_section(file, ".eh_frame", &frames));
		struct cfi_section section = {frames.bytes, frames.header.sh_addr, true};
		for (uint64_t offset = 0; (offset = cfi_entry_next(&section, offset));)
			if (cfi_entry_read(&section, offset, &entry))
				rows += compare_rows(&entry, table);
		ck_assert_uint_gt(rows, 10000);
		dwarf_cfi_end(table);
		elf_end(elf);
	}
}

START_TEST(debug_frame_is_read_however_it_is_compressed)
{
	static const char *const methods[] = {"none", "zlib", "zstd"};

	/* Enough alike functions for compression to pay. */
	shell("seq 200 | sed 's/.*/void f&(void (*g)(char *)) { char a[64]; g(a); }/' | "
	      "gcc -O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables -shared -xc - -o "
	      "$T/plain");
	for (size_t i = 0; i < ARRAY_LENGTH(methods); i++) {
		shell("objcopy --compress-debug-sections=%s $T/plain $T/packed", methods[i]);
		AUTO(elf_file_destroy) struct elf_file *file = open_in_test_folder("packed");
		AUTO(binary_destroy) struct binary *binary = open_test_binary("packed");
		struct elf_section frames;
		struct elf_addr at;
		uint64_t size;

		ck_assert(elf_file_section(file, ".debug_frame", &frames));
		ck_assert_int_eq(!!(frames.header.sh_flags & SHF_COMPRESSED), i > 0);
		ck_assert(binary_find_symbol(binary, "f100", &at, &size));
		struct unwind_rule rule = binary_rule(binary, (struct elf_addr){at.v + size / 2});
		ck_assert(rule.kind == UNWIND_STEP && !(rule.flags & RULE_INFERRED));
		ck_assert_int_gt(rule.cfa_offset, 64);
	}
}

UNIT_SUITE("cfi", every_row_of_real_libraries_is_as_libdw_reads_it,
           debug_frame_is_read_however_it_is_compressed)
