/* What the targets that read a part of an ELF file share. */
#pragma once

#include "../unit/made_elf.h"
#include "binary/binary.h"
#include "fuzz.h"

#define TEXT_ADDRESS 0x1000

/* A file with `code` at TEXT_ADDRESS, and with `other` unless that is NULL. */
int file_with(struct cursor code, const struct made_section *other);

/* Looks up the rule and the name there, and unwinds by that rule. Gives the rule's kind. */
enum unwind_rule_kind check_address(struct binary *binary, uint64_t address);

/* The unwinder indexes by a rule's register numbers without a look at them. */
static inline void check_registers(const struct unwind_rule *rule)
{
	EXPECT(rule->kind <= UNWIND_UNSUPPORTED);
	EXPECT(rule->cfa_register < REGISTER_COUNT && rule->cfa_index < REGISTER_COUNT);
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		EXPECT(!(rule->moved & 1 << slot) || (unsigned)rule->places[slot] < REGISTER_COUNT);
}
