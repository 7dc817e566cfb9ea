/* Runs the instructions of one CFI entry up to an address, to find the caller's registers. */
#pragma once

#include "binary/cfi/cfi_entry.h"
#include "model/unwind_rule.h"

/* The general registers of every supported machine. Rules for others are passed over. */
#define CFI_COLUMNS 33

enum cfi_place_kind {
	CFI_SAME_VALUE,
	CFI_UNDEFINED,
	CFI_AT_OFFSET, /* In memory at CFA + value. */
	CFI_IS_OFFSET, /* It is CFA + value. */
	CFI_IN_REGISTER, /* The value is that register's number. */
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
};

struct cfi_place {
	enum cfi_place_kind kind;
	int64_t value; /* For an expression, its offset in the section. */
};

struct cfi_row {
	struct elf_range range;
	struct cfi_state {
		uint64_t cfa_register;
		int64_t cfa_offset;
		/* If it is not 0, it replaces the register and the offset. */
		int64_t cfa_expression;
		struct cfi_place columns[CFI_COLUMNS];
	} state;
};

/* `at` lies in the entry's code. False if the instructions before it cannot be followed. */
bool cfi_row_find(const struct cfi_entry *entry, struct elf_addr at, struct cfi_row *ret);
struct cursor cfi_row_expression(const struct cfi_entry *entry, int64_t offset);

/* Turns a row into the unwinder's compact rule. */
struct unwind_rule cfi_rule(const struct cfi_entry *entry, const struct cfi_row *row,
                            struct elf_addr at);
