#include "binary/code/references.h"

#include "binary/code/arm64_instruction.h"
#include "binary/code/x86_instruction.h"

static void add(struct references *found, uint64_t address)
{
	for (size_t i = 0; i < found->count; i++)
		if (found->addresses[i] == address)
			return;
	if (found->count < MOST_REFERENCES)
		found->addresses[found->count++] = address;
}

#ifdef __x86_64__
static void scan(const struct elf_file *file, struct elf_range code, struct references *found)
{
	struct x86_instruction instruction = {.next = code.start};

	while (instruction.next < code.end && x86_decode(file, instruction.next, &instruction))
		if (instruction.memory.is_present && instruction.memory.is_rip_relative)
			add(found, instruction.target);
}
#else
/* An ADRP gives the page, and the next instruction adds the rest, or loads or stores there. */
static void scan(const struct elf_file *file, struct elf_range code, struct references *found)
{
	for (uint64_t at = code.start; at < code.end; at += 4) {
		uint32_t first = instruction_at(file, at), second = instruction_at(file, at + 4);
		if ((first & 0x9f000000) != 0x90000000 || (first & 31) != (second >> 5 & 31))
			continue;
		uint64_t page = (at & ~UINT64_C(0xfff)) +
		                (signed_field(first, 5, 19) * 4 + (first >> 29 & 3)) * 4096;
		uint64_t offset = second >> 10 & 0xfff;
		if ((second & 0xffc00000) == 0x91000000)
			add(found, page + offset);
		else if ((second & 0x3f000000) == 0x39000000)
			add(found, page + (offset << (second >> 30)));
	}
}
#endif

struct references references_find(const struct elf_file *file, struct elf_range code)
{
	struct references found = {0};

	if (code_is_native(file))
		scan(file, code, &found);
	return found;
}
