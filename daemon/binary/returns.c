#include "binary/returns.h"

#include "base/intern.h"
#include "binary/code.h"
#include "binary/symbol_table.h"

#define MAX_INSTRUCTIONS 8192

struct walk {
	const struct elf_file *file;
	struct cfi *cfi;
	struct intern reached; /* Addresses, which are visited in the order of their ids. */
};

static void reach(struct walk *walk, struct elf_addr at)
{
	intern_add(&walk->reached, &at, sizeof(at));
}

/* After a call that never returns there may be anything, and a probe in that would corrupt it. */
static bool in_one_function(const struct walk *walk, struct elf_addr one, struct elf_addr other)
{
	return cfi_function_start(walk->cfi, one, &one) &&
	       cfi_function_start(walk->cfi, other, &other) && one.v == other.v;
}

static void reach_through_slot(struct walk *walk, struct elf_addr slot)
{
	struct symbol_table table;
	struct relocation relocation;
	struct symbol symbol;

	symbol_table_init(&table, walk->file, SHT_DYNSYM);
	if (elf_file_relocation(walk->file, slot.v, &relocation) &&
	    symbol_table_get(&table, relocation.symbol, &symbol) && symbol.defined &&
	    symbol.type == STT_FUNC)
		reach(walk, (struct elf_addr){symbol.address});
	symbol_table_deinit(&table);
}

static void go_on(struct walk *walk, struct elf_addr at, const struct code_step *step)
{
	if (step->flow == FLOW_ONWARD || step->flow == FLOW_BRANCH ||
	    (step->flow == FLOW_CALL && in_one_function(walk, at, step->next)))
		reach(walk, step->next);
	if (step->flow == FLOW_BRANCH || step->flow == FLOW_JUMP)
		reach(walk, step->target);
	if (step->flow == FLOW_JUMP_THROUGH_SLOT)
		reach_through_slot(walk, step->target);
}

/* A second opinion, from the compiler: at a return, nothing is left of the frame. */
static bool has_no_frame(const struct walk *walk, struct elf_addr at)
{
	struct unwind_rule bare = unwind_rule_fixed_frame(0);
	struct unwind_rule rule;

	return cfi_find_rule(walk->cfi, at, &rule) && rule.cfa_register == bare.cfa_register &&
	       rule.cfa_offset == bare.cfa_offset;
}

size_t returns_find(const struct elf_file *file, struct cfi *cfi, struct elf_addr entry,
                    struct elf_addr ret[MAX_RETURNS])
{
	struct walk walk = {file, cfi};
	size_t count = 0;
	uint32_t id = 0;

	if (code_is_native(file))
		reach(&walk, entry);
	for (; id < MIN(walk.reached.count, MAX_INSTRUCTIONS) && count < MAX_RETURNS; id++) {
		struct elf_addr at = *(const struct elf_addr *)intern_key(&walk.reached, id);
		struct code_step step = code_step_at(file, at);
		if (step.flow == FLOW_RETURN && has_no_frame(&walk, at))
			ret[count++] = at;
		go_on(&walk, at, &step);
	}
	bool is_whole = id == walk.reached.count;
	intern_deinit(&walk.reached);
	return is_whole ? count : 0;
}
