#include "binary/code/returns.h"

#include "base/text.h"
#include "binary/code/code.h"
#include "binary/names/symbol_table.h"

#define MAX_INSTRUCTIONS 65536
#define MAX_EXITS 256
#define MAX_IMPORTS 64
#define MAX_INSTRUCTION_SIZE 15
#define MAX_STUB_INSTRUCTIONS 6

/* A probe in these would slow every other user of them down. */
static const char *const memset_names[] = {"memset", "memcpy", "memmove"};

struct walk {
	const struct elf_file *file;
	struct cfi *cfi;
	struct returns *ret;
	struct symbol_table dynamic_symbols;
	struct elf_addr memsets[ARRAY_LENGTH(memset_names)];
	struct elf_section stub_tables[4];
	struct intern reached; /* Addresses, which are visited in the order of their ids. */
	struct intern scanned, plain, switching; /* The starts of functions. */
	size_t scan_budget;
};

static bool add_address(struct intern *set, struct elf_addr at)
{
	uint32_t count = set->count;

	return intern_add(set, &at, sizeof(at)) == count;
}

static bool has_address(const struct intern *set, struct elf_addr at)
{
	return intern_find(set, &at, sizeof(at)) != INTERN_ABSENT;
}

static bool is_in_function(const struct walk *walk, struct elf_addr start, struct elf_addr at)
{
	return cfi_function_start(walk->cfi, at, &at) && at.v == start.v;
}

/* Whether a function is all instructions, from end to end, and refers to no data in itself. */
static bool is_plain_code(struct walk *walk, struct elf_addr start)
{
	struct elf_addr at = start;

	if (!add_address(&walk->scanned, start))
		return has_address(&walk->plain, start);
	while (is_in_function(walk, start, at)) {
		struct code_step step = code_step_at(walk->file, at);
		if (!step.next.v || !walk->scan_budget ||
		    (step.data.v > start.v && is_in_function(walk, start, step.data)))
			return false;
		walk->scan_budget--;
		at = step.next;
	}
	return is_in_function(walk, start, (struct elf_addr){at.v - 1}) &&
	       add_address(&walk->plain, start);
}

/* Data may follow a call that never returns, so go on only where the bytes are shown to be code. */
static bool resumes_after_call(struct walk *walk, struct elf_addr at, struct elf_addr next)
{
	struct elf_addr start;
	bool has_bounds = cfi_function_start(walk->cfi, at, &start);

	if (has_bounds && !is_in_function(walk, start, next))
		return false;
	return (has_bounds && is_plain_code(walk, start)) ||
	       code_resumes_after_call(walk->file, (struct elf_addr){next.v - 1});
}

/* Whether the function has a stack frame at `at`. False where the unwind data does not say. */
static bool has_frame(const struct walk *walk, struct elf_addr at)
{
	struct unwind_rule bare = unwind_rule_fixed_frame(0);
	struct unwind_rule rule;

	return cfi_find_rule(walk->cfi, at, &rule) &&
	       (rule.cfa_register != bare.cfa_register || rule.cfa_offset != bare.cfa_offset);
}

static bool is_in_stub(const struct walk *walk, struct elf_addr at)
{
	for (size_t i = 0; i < ARRAY_LENGTH(walk->stub_tables); i++)
		if (at.v - walk->stub_tables[i].header.sh_addr <
		    walk->stub_tables[i].header.sh_size)
			return true;
	return false;
}

/* What the loader puts in a slot: a symbol, or else an address in the file. */
struct slot {
	char name[256];
	struct elf_addr address; /* 0 for a symbol of another file. */
};

static struct slot read_slot(const struct walk *walk, struct elf_addr at)
{
	struct cursor word = elf_file_from(walk->file, at.v);
	struct relocation relocation;
	struct symbol symbol;
	struct slot slot = {0};

	if (!elf_file_relocation(walk->file, at.v, &relocation))
		slot.address.v = cursor_u64(&word);
	else if (!relocation.symbol)
		slot.address.v = relocation.addend;
	else if (symbol_table_get(&walk->dynamic_symbols, relocation.symbol, &symbol) &&
	         copy_mapped_text(symbol.name, slot.name, sizeof(slot.name)) && symbol.defined &&
	         symbol.type == STT_FUNC)
		slot.address.v = symbol.address;
	return slot;
}

static bool is_memset(const struct walk *walk, const struct slot *slot)
{
	for (size_t i = 0; i < ARRAY_LENGTH(memset_names); i++)
		if (text_equal(slot->name, memset_names[i]) ||
		    (slot->address.v && slot->address.v == walk->memsets[i].v))
			return true;
	return false;
}

static bool leads_to_memset(const struct walk *walk, struct elf_addr target)
{
	struct code_step step = {FLOW_ONWARD, target};
	struct slot slot = {.address = target};

	if (is_in_stub(walk, target))
		for (int i = 0; i < MAX_STUB_INSTRUCTIONS && step.flow == FLOW_ONWARD; i++)
			step = code_step_at(walk->file, step.next);
	if (step.flow == FLOW_JUMP_THROUGH_SLOT)
		slot = read_slot(walk, step.target);
	return is_memset(walk, &slot);
}

static void add_exit(struct walk *walk, struct elf_addr at, struct function_exit exit)
{
	exit.place = at.v;
	if (walk->ret->exits.count < MAX_EXITS)
		VECTOR_PUSH(walk->ret->exits, exit);
	else
		walk->ret->is_partial = true;
}

static void follow_slot(struct walk *walk, struct elf_addr at, const struct code_step *step)
{
	struct slot slot = read_slot(walk, step->target);
	struct intern *imports = walk->ret->imports;

	if (is_memset(walk, &slot)) {
		add_exit(walk, at, (struct function_exit){.kind = EXIT_BY_MEMSET});
		return;
	}
	if (slot.name[0] ? slot.address.v != 0 : is_in_function(walk, slot.address, slot.address)) {
		add_address(&walk->reached, slot.address);
		if (walk->ret->target_count < ARRAY_LENGTH(walk->ret->targets))
			walk->ret->targets[walk->ret->target_count++] = slot.address;
	} else if (slot.name[0] && imports->count < MAX_IMPORTS) {
		intern_add(imports, slot.name, strlen(slot.name) + 1);
	} else if (slot.name[0]) {
		walk->ret->is_partial = true;
	}
	/* Only a stub's named slot is fixed. Any other may be a variable, or an IFUNC's. */
	if (!slot.name[0] || !is_in_stub(walk, at))
		add_exit(walk, at,
		         (struct function_exit){.kind = EXIT_BY_INDIRECT_JUMP, step->operand});
}

/* A switch may lead anywhere in its function. With no frame left, it may be a tail call too. */
static void follow_computed_jump(struct walk *walk, struct elf_addr at,
                                 const struct code_step *step)
{
	struct elf_addr start;
	bool is_plain = cfi_function_start(walk->cfi, at, &start) && is_plain_code(walk, start);

	if (is_plain && add_address(&walk->switching, start))
		for (struct elf_addr each = start; is_in_function(walk, start, each);
		     each = code_step_at(walk->file, each).next)
			add_address(&walk->reached, each);
	if (!is_plain || !has_frame(walk, at))
		add_exit(walk, at,
		         (struct function_exit){.kind = EXIT_BY_INDIRECT_JUMP,
		                                step->operand,
		                                .is_optional = is_plain});
}

static void visit(struct walk *walk, struct elf_addr at)
{
	struct code_step step = code_step_at(walk->file, at);

	if (step.flow == FLOW_ONWARD || step.flow == FLOW_BRANCH ||
	    (step.flow == FLOW_CALL && resumes_after_call(walk, at, step.next)))
		add_address(&walk->reached, step.next);
	if (step.flow == FLOW_JUMP && leads_to_memset(walk, step.target))
		add_exit(walk, at, (struct function_exit){.kind = EXIT_BY_MEMSET});
	else if (step.flow == FLOW_JUMP || step.flow == FLOW_BRANCH)
		add_address(&walk->reached, step.target);
	else if (step.flow == FLOW_JUMP_THROUGH_SLOT)
		follow_slot(walk, at, &step);
	else if (step.flow == FLOW_COMPUTED_JUMP)
		follow_computed_jump(walk, at, &step);
	else if (step.flow == FLOW_RETURN && !has_frame(walk, at))
		add_exit(walk, at, (struct function_exit){.kind = EXIT_BY_RETURN});
	walk->ret->is_partial |= !step.next.v;
}

/* Code can jump into the middle of an instruction, such as past a prefix. No probe may go there. */
static bool is_inside_another(const struct walk *walk, uint64_t address)
{
	for (uint64_t back = 1; back < MAX_INSTRUCTION_SIZE; back++) {
		struct elf_addr other = {address - back};
		if (has_address(&walk->reached, other) &&
		    code_step_at(walk->file, other).next.v > address)
			return true;
	}
	return false;
}

static void drop_overlapping_exits(struct walk *walk)
{
	struct function_exits *exits = &walk->ret->exits;

	for (size_t i = exits->count; i-- > 0;) {
		if (is_inside_another(walk, exits->items[i].place)) {
			exits->items[i] = exits->items[--exits->count];
			walk->ret->is_partial = true;
		}
	}
}

static void find_stubs_and_memsets(struct walk *walk)
{
	static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	struct symbol_table all;
	struct symbol symbol;

	for (size_t i = 0; i < ARRAY_LENGTH(stub_sections); i++)
		if (!elf_file_section(walk->file, stub_sections[i], &walk->stub_tables[i]))
			walk->stub_tables[i] = (struct elf_section){0};
	symbol_table_init(&all, walk->file, SHT_SYMTAB);
	for (size_t i = 0; i < ARRAY_LENGTH(memset_names); i++)
		if (symbol_table_find(&walk->dynamic_symbols, memset_names[i], &symbol) ||
		    symbol_table_find(&all, memset_names[i], &symbol))
			walk->memsets[i].v = symbol.address;
	symbol_table_deinit(&all);
}

void returns_find(const struct elf_file *file, struct cfi *cfi, const struct elf_addr *entries,
                  size_t count, struct returns *ret)
{
	struct walk walk = {file, cfi, ret, .scan_budget = MAX_INSTRUCTIONS};

	if (!code_is_native(file))
		return;
	symbol_table_init(&walk.dynamic_symbols, file, SHT_DYNSYM);
	find_stubs_and_memsets(&walk);
	for (size_t i = 0; i < count; i++)
		add_address(&walk.reached, entries[i]);
	for (uint32_t id = 0; id < MIN(walk.reached.count, MAX_INSTRUCTIONS); id++)
		visit(&walk, *(const struct elf_addr *)intern_key(&walk.reached, id));
	ret->is_partial |= walk.reached.count > MAX_INSTRUCTIONS;
	drop_overlapping_exits(&walk);
	symbol_table_deinit(&walk.dynamic_symbols);
	intern_deinit(&walk.reached);
	intern_deinit(&walk.scanned);
	intern_deinit(&walk.plain);
	intern_deinit(&walk.switching);
}
