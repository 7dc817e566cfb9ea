/*
 * The entries of .eh_frame and .debug_frame: an FDE for each function, and a CIE for what several
 * share. They are read in place, so no file can make a lookup take memory.
 */
#pragma once

#include "base/cursor.h"
#include "model/address.h"

struct cfi_section {
	struct cursor bytes;
	uint64_t address; /* Of the first byte. */
	bool is_eh_frame, is_32_bit;
};

/* An FDE, with what its CIE says. */
struct cfi_entry {
	const struct cfi_section *section;
	struct elf_range code;
	struct cursor initial_instructions, instructions;
	uint64_t code_alignment, return_column;
	int64_t data_alignment;
	uint8_t address_encoding;
	bool is_signal_frame;
};

/* False for a CIE, and for an entry that cannot be read. */
bool cfi_entry_read(const struct cfi_section *section, uint64_t offset, struct cfi_entry *ret);
/* The offset of the entry that follows; 0 at the end. */
uint64_t cfi_entry_next(const struct cfi_section *section, uint64_t offset);

/* An address in the entry's encoding. `in` lies within its section. */
uint64_t cfi_read_address(const struct cfi_entry *entry, struct cursor *in);
int64_t cfi_read_signed(struct cursor *in); /* SLEB128 */
