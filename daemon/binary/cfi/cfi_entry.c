#include "binary/cfi/cfi_entry.h"

#include <dwarf.h>

#define LONGEST_AUGMENTATION 16
#define FORMAT_BITS 0x0f

int64_t cfi_read_signed(struct cursor *in)
{
	size_t before = in->left;
	uint64_t value = cursor_varint(in);
	size_t bits = 7 * (before - in->left);

	if (!in->overrun && bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

static uint64_t read_number(const struct cfi_section *section, struct cursor *in, uint8_t encoding)
{
	switch (encoding & FORMAT_BITS) {
	case DW_EH_PE_absptr:
		return section->is_32_bit ? cursor_u32(in) : cursor_u64(in);
	case DW_EH_PE_uleb128:
		return cursor_varint(in);
	case DW_EH_PE_sleb128:
		return cfi_read_signed(in);
	case DW_EH_PE_udata2:
		return cursor_u16(in);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(in);
	case DW_EH_PE_udata4:
		return cursor_u32(in);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(in);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(in);
	default:
		cursor_fail(in);
		return 0;
	}
}

uint64_t cfi_read_address(const struct cfi_entry *entry, struct cursor *in)
{
	const struct cfi_section *section = entry->section;
	uint64_t place = section->address + (in->at - section->bytes.at);
	uint8_t base = entry->address_encoding & ~FORMAT_BITS;
	uint64_t address = read_number(section, in, entry->address_encoding);

	if (base == DW_EH_PE_pcrel)
		address += place;
	else if (base != DW_EH_PE_absptr)
		cursor_fail(in);
	return section->is_32_bit ? (uint32_t)address : address;
}

struct header {
	struct cursor body;
	bool is_cie;
	uint64_t cie_offset; /* Of an FDE. */
	uint64_t next;
};

static bool read_header(const struct cfi_section *section, uint64_t offset, struct header *ret)
{
	struct cursor rest = section->bytes;

	cursor_bytes(&rest, offset);
	uint64_t length = cursor_u32(&rest);
	bool is_wide = length == UINT32_MAX;
	if (is_wide)
		length = cursor_u64(&rest);
	uint64_t id_offset = section->bytes.left - rest.left;
	ret->body = cursor_slice(&rest, length);
	ret->next = id_offset + length;

	uint64_t id = is_wide ? cursor_u64(&ret->body) : cursor_u32(&ret->body);
	ret->is_cie = id == (section->is_eh_frame ? 0 : is_wide ? UINT64_MAX : UINT32_MAX);
	ret->cie_offset = section->is_eh_frame ? id_offset - id : id;
	return !ret->body.overrun;
}

uint64_t cfi_entry_next(const struct cfi_section *section, uint64_t offset)
{
	struct header header;

	return read_header(section, offset, &header) ? header.next : 0;
}

static void read_augmentation(const char *letters, struct cursor data, struct cfi_entry *entry)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			entry->address_encoding = cursor_u8(&data);
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'P')
			read_number(entry->section, &data, cursor_u8(&data));
		else if (*letters == 'S')
			entry->is_signal_frame = true;
	}
}

/* With a "z", the CIE and each of its FDEs state how much augmentation data they hold. */
static bool read_cie(struct cursor in, struct cfi_entry *entry, bool *ret_has_data)
{
	char letters[LONGEST_AUGMENTATION + 1] = "";
	uint8_t version = cursor_u8(&in);
	size_t count = 0;

	while (count < LONGEST_AUGMENTATION && (letters[count] = (char)cursor_u8(&in)))
		count++;
	if (version >= 4)
		cursor_bytes(&in, 2); /* The sizes of an address and of a segment selector. */
	entry->code_alignment = cursor_varint(&in);
	entry->data_alignment = cfi_read_signed(&in);
	entry->return_column = version == 1 ? cursor_u8(&in) : cursor_varint(&in);
	*ret_has_data = letters[0] == 'z';
	read_augmentation(letters, cursor_slice(&in, *ret_has_data ? cursor_varint(&in) : 0),
	                  entry);
	entry->initial_instructions = in;
	return !in.overrun && version >= 1 && version <= 4 && count < LONGEST_AUGMENTATION &&
	       (*ret_has_data || strspn(letters, "SB") == count);
}

bool cfi_entry_read(const struct cfi_section *section, uint64_t offset, struct cfi_entry *ret)
{
	struct header fde, cie;
	bool has_data;

	*ret = (struct cfi_entry){section};
	if (!read_header(section, offset, &fde) || fde.is_cie ||
	    !read_header(section, fde.cie_offset, &cie) || !cie.is_cie ||
	    !read_cie(cie.body, ret, &has_data))
		return false;
	ret->code.start = cfi_read_address(ret, &fde.body);
	ret->code.end = ret->code.start + read_number(section, &fde.body, ret->address_encoding);
	if (has_data)
		cursor_bytes(&fde.body, cursor_varint(&fde.body));
	ret->instructions = fde.body;
	return !fde.body.overrun && ret->code.start < ret->code.end;
}
