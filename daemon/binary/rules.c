#include "binary/rules.h"

#include "binary/code/code.h"

#define MAX_ENTRY_CODE_SIZE 128
#define LONGEST_TRAMPOLINE 16

/* Older linkers give every library a bogus entry point, so only a runnable file's counts. */
static bool can_be_run(const struct elf_file *file)
{
	return file->header.e_type == ET_EXEC || elf_file_segment(file, PT_INTERP) ||
	       !elf_file_dynamic(file, DT_NEEDED);
}

static bool is_entry_code(const struct elf_file *file, struct elf_addr at)
{
	struct elf_addr entry = {file->header.e_entry};

	if (!entry.v || at.v - entry.v >= MAX_ENTRY_CODE_SIZE || !can_be_run(file))
		return false;
	return code_function_covers(file, entry, at);
}

static struct unwind_rule rule_from_code(const struct elf_file *file, struct elf_addr at)
{
	struct unwind_rule rule;

	if (is_entry_code(file, at) || code_starts_thread(file, at))
		return (struct unwind_rule){.kind = UNWIND_ROOT};
	if (code_infer_rule(file, at, &rule))
		return rule;
	return (struct unwind_rule){.kind = UNWIND_NO_RULES};
}

struct unwind_rule rules_find(const struct elf_file *file, struct cfi *cfi,
                              const struct go_table *go, struct elf_addr at)
{
	struct go_function function;
	struct unwind_rule rule = {
		.kind = UNWIND_SIGNAL,
		.flags = RULE_RETURNED_INTO | (elf_file_is_32_bit(file) ? RULE_32_BIT : 0),
	};

	if (!code_can_be_read(file))
		return (struct unwind_rule){.kind = UNWIND_NO_RULES};
	if (code_is_signal_return(file, at, &rule.cfa_offset))
		return rule;
	if (go_table_find(go, at, &function)) {
		rule = go_rule(file, &function, at);
		/* Go plants goexit's address on each new stack, so no call precedes it. */
		if (rule.kind == UNWIND_ROOT)
			return rule;
	} else if (!cfi_find_rule(cfi, at, &rule) || !code_amend_rule(file, cfi, at, &rule)) {
		rule = rule_from_code(file, at);
	}
	if (!code_ends_call(file, at))
		rule.flags |= RULE_NOT_A_CALL;
	/* Entry code also ends in a call and HLT, but is not a fiber's base. */
	if (code_precedes_context_start(file, at) && !is_entry_code(file, at))
		rule.flags |= RULE_FIBER_BASE;
	return rule;
}

bool rules_find_range(const struct elf_file *file, struct cfi *cfi, const struct go_table *go,
                      struct elf_addr at, struct unwind_rule *ret, struct elf_range *ret_range)
{
	if (!code_can_be_read(file) || go_table_find(go, at, &(struct go_function){0}) ||
	    !cfi_find_plain_row(cfi, at, ret, ret_range) ||
	    ret_range->end - ret_range->start <= LONGEST_TRAMPOLINE || code_doubts_rule(ret) ||
	    !code_amend_rule(file, cfi, (struct elf_addr){ret_range->end - 2}, ret))
		return false;
	ret->flags |= RULE_CALL_UNCHECKED;
	/* Leave out the last byte: it may precede a signal trampoline or a fiber's base. */
	return at.v < --ret_range->end;
}
