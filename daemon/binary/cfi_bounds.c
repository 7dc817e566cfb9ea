#include "binary/cfi_bounds.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define MAX_REGISTERS 256
#define MAX_REMEMBERED 256

/* Of each instruction: a register's rule, a number, a block, an address, or so many bytes. */
static const char *const operands[] = {
	[DW_CFA_nop] = "",
	[DW_CFA_set_loc] = "a",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rn",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "nn",
	[DW_CFA_def_cfa_register] = "n",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_expression] = "rb",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "nn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "rb",
	[DW_CFA_MIPS_advance_loc8] = "8",
	[DW_CFA_GNU_window_save] = "",
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

struct reader {
	const struct elf_file *file;
	struct cursor frames;
	bool is_eh_frame;
	uint8_t address_encoding;
};

static void skip_address(const struct reader *reader, struct cursor *in, uint8_t encoding)
{
	switch (encoding & 7) {
	case DW_EH_PE_absptr:
		elf_file_word(reader->file, in);
		break;
	case DW_EH_PE_uleb128:
		cursor_varint(in);
		break;
	default:
		cursor_bytes(in, 1U << ((encoding & 7) - 1));
	}
}

/* False if the instruction names a register that no machine has. */
static bool skip_operands(const struct reader *reader, struct cursor *in, const char *kinds)
{
	for (; *kinds; kinds++) {
		if (*kinds == 'r' && cursor_varint(in) >= MAX_REGISTERS)
			return false;
		if (*kinds == 'n')
			cursor_varint(in);
		else if (*kinds == 'b')
			cursor_bytes(in, cursor_varint(in));
		else if (*kinds == 'a')
			skip_address(reader, in, reader->address_encoding);
		else if (*kinds != 'r')
			cursor_bytes(in, *kinds - '0');
	}
	return true;
}

static bool program_is_modest(const struct reader *reader, struct cursor in)
{
	int remembered = 0;

	while (in.left) {
		uint8_t code = cursor_u8(&in);
		const char *kinds = code < ARRAY_LENGTH(operands) ? operands[code] : NULL;

		if (code & 0xc0)
			kinds = (code & 0xc0) == DW_CFA_offset ? "n" : "";
		/* libdw gives up there too, and the rows before it are good. */
		if (!kinds)
			return true;
		remembered += (code == DW_CFA_remember_state) - (code == DW_CFA_restore_state);
		if (remembered > MAX_REMEMBERED || !skip_operands(reader, &in, kinds))
			return false;
	}
	return !in.overrun;
}

static uint8_t address_encoding(const struct reader *reader, const Dwarf_CIE *common)
{
	struct cursor in = cursor_over(common->augmentation_data, common->augmentation_data_size);

	for (const char *letter = common->augmentation; *letter; letter++) {
		if (*letter == 'R')
			return cursor_u8(&in);
		if (*letter == 'L')
			cursor_u8(&in);
		if (*letter == 'P')
			skip_address(reader, &in, cursor_u8(&in));
	}
	return DW_EH_PE_absptr;
}

static bool read_entry(const struct reader *reader, Dwarf_Off offset, Dwarf_Off *ret_next,
                       Dwarf_CFI_Entry *ret)
{
	Elf_Data data = {(void *)reader->frames.at, .d_size = reader->frames.left};

	*ret_next = offset;
	return offset < data.d_size &&
	       dwarf_next_cfi(reader->file->header.e_ident, &data, reader->is_eh_frame, offset,
	                      ret_next, ret) == 0;
}

static struct cursor between(const uint8_t *start, const uint8_t *end)
{
	return cursor_over(start, start < end ? end - start : 0);
}

static bool function_is_modest(struct reader *reader, const Dwarf_FDE *function)
{
	struct cursor in = between(function->start, function->end);
	Dwarf_CFI_Entry common;
	Dwarf_Off next;

	if (!read_entry(reader, function->CIE_pointer, &next, &common) || !dwarf_cfi_cie_p(&common))
		return false;
	reader->address_encoding = address_encoding(reader, &common.cie);
	skip_address(reader, &in, reader->address_encoding);
	skip_address(reader, &in, reader->address_encoding);
	cursor_bytes(&in, *common.cie.augmentation == 'z' ? cursor_varint(&in)
	                                                  : common.cie.fde_augmentation_data_size);
	return program_is_modest(reader, between(common.cie.initial_instructions,
	                                         common.cie.initial_instructions_end)) &&
	       program_is_modest(reader, in);
}

bool cfi_entry_is_modest(const struct elf_file *file, struct cursor frames, uint64_t offset)
{
	struct reader reader = {file, frames, true};
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	return read_entry(&reader, offset, &next, &entry) && !dwarf_cfi_cie_p(&entry) &&
	       function_is_modest(&reader, &entry.fde);
}

bool cfi_section_is_modest(const struct elf_file *file, struct cursor frames, bool is_eh_frame)
{
	struct reader reader = {file, frames, is_eh_frame};
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off offset = 0, next;; offset = next) {
		if (read_entry(&reader, offset, &next, &entry) && !dwarf_cfi_cie_p(&entry) &&
		    !function_is_modest(&reader, &entry.fde))
			return false;
		if (next <= offset)
			return true;
	}
}
