#include "binary/code/x86_instruction.h"

/*
 * The operands that follow each opcode. m: ModRM. b, w, z: an immediate of 1, 2 or (as the operand
 * size says) 2 or 4 bytes; B, Z: the same after a ModRM. v: up to 8 bytes. a: an address.
 * e: those of ENTER. t: ModRM, and an immediate for TEST. p: a prefix. x: invalid.
 */
static const char plain_forms[] = "mmmmbzxxmmmmbzx."
				  "mmmmbzxxmmmmbzxx"
				  "mmmmbzpxmmmmbzpx"
				  "mmmmbzpxmmmmbzpx"
				  "pppppppppppppppp"
				  "................"
				  "xx.mppppzZbB...."
				  "bbbbbbbbbbbbbbbb"
				  "BZxBmmmmmmmmmmmm"
				  "..........x....."
				  "aaaa....bz......"
				  "bbbbbbbbvvvvvvvv"
				  "BBw...BZe.w..bx."
				  "mmmmxxx.mmmmmmmm"
				  "bbbbbbbbzzxb...."
				  "p.pp..tt......mm";
static const char escaped_forms[] = "mmmmx.....x.xm.B"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmxxxxmmmmmmmm"
				    "......x.xxxxxxxx"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm"
				    "BBBBmmm.mmxxmmmm"
				    "zzzzzzzzzzzzzzzz"
				    "mmmmmmmmmmmmmmmm"
				    "...mBmxx...mBmmm"
				    "mmmmmmmmmmBmmmmm"
				    "mmBmBBBm........"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm"
				    "mmmmmmmmmmmmmmmm";

struct decoder {
	struct cursor bytes;
	uint8_t rex;
	bool narrow; /* An operand-size prefix. */
	bool repeated;
	bool fixed_address; /* Relative to RIP, or absolute in 32-bit code. */
	bool is_32_bit;
};

static int64_t read_signed(struct cursor *bytes, unsigned size)
{
	switch (size) {
	case 1:
		return (int8_t)cursor_u8(bytes);
	case 2:
		return (int16_t)cursor_u16(bytes);
	case 4:
		return (int32_t)cursor_u32(bytes);
	default:
		return size ? (int64_t)cursor_u64(bytes) : 0;
	}
}

/* In 32-bit code the bytes of REX prefixes are INC and DEC. */
static char plain_form(const struct decoder *decoder, uint8_t byte)
{
	if (decoder->is_32_bit && (byte & 0xf0) == 0x40)
		return '.';
	return plain_forms[byte];
}

static char read_opcode(struct decoder *decoder, struct x86_instruction *ret)
{
	struct cursor *bytes = &decoder->bytes;
	uint8_t byte = cursor_u8(bytes);
	unsigned map = 1;

	for (; plain_form(decoder, byte) == 'p'; byte = cursor_u8(bytes)) {
		decoder->narrow |= byte == 0x66;
		decoder->repeated |= byte == 0xf3;
		decoder->rex = (byte & 0xf0) == 0x40 ? byte : 0;
	}
	ret->opcode = X86_VECTOR;
	if (byte == 0x0f) {
		byte = cursor_u8(bytes);
		if (byte != 0x38 && byte != 0x3a) {
			ret->opcode = X86_ESCAPED | byte;
			return escaped_forms[byte];
		}
		map = byte == 0x38 ? 2 : 3;
	} else if (byte == 0xc4 || byte == 0x62) {
		map = cursor_u8(bytes) & 7;
		cursor_bytes(bytes, byte == 0xc4 ? 1 : 2);
	} else if (byte == 0xc5) {
		cursor_u8(bytes);
	} else {
		ret->opcode = byte;
		return plain_form(decoder, byte);
	}
	byte = cursor_u8(bytes);
	if (map == 1)
		return escaped_forms[byte];
	return map == 3 ? 'B' : 'm';
}

static void read_operands(struct decoder *decoder, struct x86_instruction *ret)
{
	uint8_t modrm = cursor_u8(&decoder->bytes);
	unsigned mode = modrm >> 6, low = modrm & 7, high = decoder->rex & 1 ? 8 : 0;
	bool indexed = false;

	ret->reg = (modrm >> 3 & 7) | (decoder->rex & 4 ? 8 : 0);
	if (mode == 3) {
		ret->direct = low | high;
		return;
	}
	decoder->fixed_address = mode == 0 && low == 5;
	ret->memory.is_present = true;
	ret->memory.is_rip_relative = decoder->fixed_address && !decoder->is_32_bit;
	ret->memory.index = X86_NO_REGISTER;
	if (low == 4) {
		uint8_t sib = cursor_u8(&decoder->bytes);

		indexed = (sib >> 3 & 7) != 4 || decoder->rex & 2;
		if (indexed)
			ret->memory.index = (sib >> 3 & 7) | (decoder->rex & 2 ? 8 : 0);
		ret->memory.scale = 1 << (sib >> 6);
		low = sib & 7;
	}
	bool baseless = mode == 0 && low == 5;
	ret->displacement = read_signed(&decoder->bytes, baseless || mode == 2 ? 4 : mode);
	ret->memory.base = baseless ? X86_NO_REGISTER : low | high;
	if (!baseless && !indexed)
		ret->base = low | high;
}

static unsigned immediate_size(const struct decoder *decoder, const struct x86_instruction *found,
                               char form)
{
	unsigned operand = decoder->narrow && !found->wide ? 2 : 4;

	if (form == 't' && (found->reg & 7) < 2)
		return found->opcode & 1 ? operand : 1;
	if (form == 'b' || form == 'B')
		return 1;
	if (form == 'z' || form == 'Z' || (form == 'v' && !found->wide))
		return operand;
	if (form == 'v' || form == 'a')
		return decoder->is_32_bit ? 4 : 8;
	return form == 'w' ? 2 : 0;
}

static enum code_flow flow_of(const struct decoder *decoder, const struct x86_instruction *found)
{
	switch (found->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case X86_ESCAPED + 0x80 ... X86_ESCAPED + 0x8f:
		return FLOW_BRANCH;
	case 0xe8:
		return FLOW_CALL;
	case 0xe9:
	case 0xeb:
		return FLOW_JUMP;
	case 0xc3:
		return FLOW_RETURN;
	case 0x90:
	case X86_ESCAPED + 0x1f:
		return decoder->repeated || decoder->rex & 1 ? FLOW_ONWARD : FLOW_PADDING;
	case 0x8d: /* Assemblers pad 32-bit code with lea 0(%esi), %esi. */
		return decoder->is_32_bit && found->base == found->reg && !found->displacement
		               ? FLOW_PADDING
		               : FLOW_ONWARD;
	case 0xc2: /* In 32-bit code, a function that returns a struct pops the pointer to it. */
		return decoder->is_32_bit && found->immediate == 4 ? FLOW_RETURN : FLOW_UNKNOWN;
	case 0xca ... 0xcc:
	case 0xcf:
	case 0xf4:
	case X86_ESCAPED + 0x0b:
		return FLOW_UNKNOWN;
	case 0xff:
		if ((found->reg & 7) != 4)
			return (found->reg & 7) == 2 ? FLOW_CALL : FLOW_ONWARD;
		/* 32-bit code may have the GOT in ebx. */
		if (decoder->fixed_address || (decoder->is_32_bit && found->base == X86_EBX))
			return FLOW_JUMP_THROUGH_SLOT;
		return FLOW_COMPUTED_JUMP;
	default:
		return FLOW_ONWARD;
	}
}

bool x86_decode_bytes(struct cursor bytes, uint64_t address, bool is_32_bit,
                      struct x86_instruction *ret)
{
	struct decoder decoder = {.bytes = bytes, .is_32_bit = is_32_bit};
	size_t available = decoder.bytes.left = MIN(decoder.bytes.left, X86_LONGEST);

	*ret = (struct x86_instruction){.direct = X86_NO_REGISTER, .base = X86_NO_REGISTER};
	char form = read_opcode(&decoder, ret);
	ret->wide = decoder.is_32_bit ? !decoder.narrow : decoder.rex & 8;
	ret->reg = (ret->opcode & 7) | (decoder.rex & 1 ? 8 : 0);
	if (strchr("mBZt", form))
		read_operands(&decoder, ret);
	ret->immediate = read_signed(&decoder.bytes, immediate_size(&decoder, ret, form));
	ret->next = address + (available - decoder.bytes.left);
	ret->target = ret->next + (decoder.fixed_address ? ret->displacement : ret->immediate);
	if (decoder.is_32_bit)
		ret->target = (uint32_t)(decoder.fixed_address ? (uint64_t)ret->displacement
		                                               : ret->target);
	ret->flow = flow_of(&decoder, ret);
	return !decoder.bytes.overrun && form != 'x' && form != 'e';
}

bool x86_decode(const struct elf_file *file, uint64_t address, struct x86_instruction *ret)
{
	return x86_decode_bytes(elf_file_from(file, address), address, elf_file_is_32_bit(file),
	                        ret);
}

bool x86_is_address_thunk(const struct elf_file *file, uint64_t address)
{
	struct cursor bytes = elf_file_from(file, address);

	return elf_file_is_32_bit(file) && (cursor_u32(&bytes) & 0xffffc7ff) == 0xc324048b;
}
