#include "binary/code/x86_trace.h"

#include "base/intern.h"
#include "binary/code/x86_fiber.h"

#if defined(__x86_64__)

#define MAX_INSTRUCTIONS 8192
#define MAX_PATHS 64
#define MAX_STORES 16

enum {
	RSP = X86_SP,
	RBP = X86_FP,
	GENERAL_REGISTERS = 16
};

static const uint8_t dwarf_numbers[GENERAL_REGISTERS] = {0, 2, 1,  3,  7,  6,  4,  5,
                                                         8, 9, 10, 11, 12, 13, 14, 15};

/* A symbolic value: a register's value at the start plus an offset, or the memory at that sum. */
struct value {
	enum {
		VALUE_UNKNOWN,
		VALUE_SUM,
		VALUE_LOADED
	} kind;
	uint8_t base;
	int64_t offset;
};

struct path {
	uint64_t address;
	bool is_32_bit;
	struct value registers[GENERAL_REGISTERS];
	struct {
		struct value place, content;
	} stores[MAX_STORES];
	unsigned store_count;
	bool after_call;
	struct value stack_at_call; /* SP at the last call before the stack grew again. */
	bool grew_since_call;
};

struct tracer {
	const struct elf_file *file;
	struct intern visited;
	VECTOR(struct path) waiting;
	unsigned budget;
	bool avoids_calls;
};

static const struct value unknown;

static struct value shifted(struct value value, int64_t amount)
{
	value.offset += amount;
	return value.kind == VALUE_SUM ? value : unknown;
}

static bool same_place(struct value left, struct value right)
{
	return left.kind == VALUE_SUM && right.kind == VALUE_SUM && left.base == right.base &&
	       left.offset == right.offset;
}

static struct value load(const struct path *path, struct value place)
{
	for (unsigned i = path->store_count; i-- > 0;)
		if (same_place(path->stores[i].place, place))
			return path->stores[i].content;
	if (place.kind != VALUE_SUM || path->store_count == MAX_STORES)
		return unknown;
	place.kind = VALUE_LOADED;
	return place;
}

static void store(struct path *path, struct value place, struct value content)
{
	unsigned i = 0;

	if (place.kind != VALUE_SUM || (place.base != RSP && place.base != RBP))
		return;
	while (i < path->store_count && !same_place(path->stores[i].place, place))
		i++;
	if (i == MAX_STORES)
		return;
	path->stores[i].place = place;
	path->stores[i].content = content;
	path->store_count = MAX(path->store_count, i + 1);
}

static int64_t word_of(const struct path *path)
{
	return path->is_32_bit ? 4 : 8;
}

static void push(struct path *path, struct value content)
{
	path->registers[RSP] = shifted(path->registers[RSP], -word_of(path));
	store(path, path->registers[RSP], content);
}

static struct value pop(struct path *path)
{
	struct value content = load(path, path->registers[RSP]);

	path->registers[RSP] = shifted(path->registers[RSP], word_of(path));
	return content;
}

static void assign(struct path *path, uint8_t number, struct value value)
{
	if (number != X86_NO_REGISTER)
		path->registers[number] = value;
}

static void run_immediate_arithmetic(struct path *path, const struct x86_instruction *code)
{
	enum {
		ADD = 0,
		SUBTRACT = 5,
		TEST_ONLY = 7
	};
	unsigned operation = code->reg & 7;

	if (code->direct == X86_NO_REGISTER || operation == TEST_ONLY)
		return;
	struct value *value = &path->registers[code->direct];
	if (code->wide && (operation == ADD || operation == SUBTRACT))
		*value = shifted(*value, operation == ADD ? code->immediate : -code->immediate);
	else
		*value = unknown;
}

static void run_move(struct path *path, const struct x86_instruction *code)
{
	const struct value *registers = path->registers;
	struct value place = code->base == X86_NO_REGISTER
	                             ? unknown
	                             : shifted(registers[code->base], code->displacement);
	struct value value = registers[code->reg];

	if (code->opcode == 0x8d)
		value = place;
	else if (code->opcode == 0x8b)
		value = code->direct == X86_NO_REGISTER ? load(path, place)
		                                        : registers[code->direct];
	if (!code->wide)
		value = unknown;
	assign(path, code->opcode == 0x89 ? code->direct : code->reg, value);
	/* Spilled data is of no interest, and would crowd out the saved registers. */
	if (code->opcode == 0x89 && value.kind == VALUE_SUM && value.offset == 0)
		store(path, place, value);
}

/* Other instructions are ignored: a callee-saved register that they change is restored anyway. */
static void run(struct path *path, const struct x86_instruction *code)
{
	switch (code->opcode) {
	case 0x50 ... 0x57:
		push(path, path->registers[code->reg]);
		break;
	case 0x58 ... 0x5f:
		assign(path, code->reg, pop(path));
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(path, unknown);
		break;
	case 0xff:
		if ((code->reg & 7) == 6)
			push(path, unknown);
		break;
	case 0x8f:
	case 0x9d:
		pop(path);
		break;
	case 0xc9:
		path->registers[RSP] = path->registers[RBP];
		assign(path, RBP, pop(path));
		break;
	case 0x81:
	case 0x83:
		run_immediate_arithmetic(path, code);
		break;
	case 0x89:
	case 0x8b:
	case 0x8d:
		run_move(path, code);
		break;
	case 0x87:
		assign(path, code->direct, unknown);
		assign(path, code->reg, unknown);
		break;
	case 0x00 ... 0x37: /* Arithmetic on two operands, short of CMP. */
		if ((code->opcode & 5) == 1)
			assign(path, code->opcode & 2 ? code->reg : code->direct, unknown);
		break;
	default:
		break;
	}
}

static void run_call(struct path *path)
{
	static const uint8_t scratch[] = {0, 1, 2, 6, 7, 8, 9, 10, 11};

	for (size_t i = 0; i < (path->is_32_bit ? 3 : ARRAY_LENGTH(scratch)); i++)
		path->registers[scratch[i]] = unknown;
	path->after_call = true;
	if (!path->grew_since_call)
		path->stack_at_call = path->registers[RSP];
}

/* 32-bit code finds its own address with a call of the next instruction, or of a thunk. */
static void run_any(const struct elf_file *file, struct path *path,
                    const struct x86_instruction *code)
{
	if (code->flow != FLOW_CALL)
		run(path, code);
	else if (code->opcode == 0xe8 && code->target == code->next && path->is_32_bit)
		push(path, unknown);
	else if (code->opcode != 0xe8 || !x86_is_address_thunk(file, code->target))
		run_call(path);
}

static void describe_slot(struct unwind_rule *rule, unsigned slot, struct value value,
                          struct value cfa)
{
	if (value.kind == VALUE_LOADED && value.base == cfa.base) {
		unwind_rule_save(rule, slot, value.offset - cfa.offset);
	} else if (value.kind != VALUE_SUM || value.offset != 0) {
		rule->lost |= 1 << slot;
	} else if (slot == SLOT_RETURN ||
	           dwarf_numbers[value.base] !=
	                   unwind_slot_register(slot, rule->flags & RULE_32_BIT)) {
		rule->moved |= 1 << slot;
		rule->places[slot] = dwarf_numbers[value.base];
	}
}

/*
 * After a call that never returns comes another function, which builds a frame and returns with the
 * stack pointer where it found it. A real function never returns with the SP that it had at a call:
 * the call would have been misaligned.
 */
static bool ran_into_next_function(const struct path *path)
{
	return path->grew_since_call && same_place(path->stack_at_call, path->registers[RSP]);
}

static bool finish(struct path *path, struct unwind_rule *ret)
{
	if (ran_into_next_function(path))
		return false;
	struct value return_address = pop(path);
	struct value cfa = path->registers[RSP];
	if (cfa.kind != VALUE_SUM || cfa.offset != (int32_t)cfa.offset ||
	    (cfa.base == RSP && cfa.offset < 0))
		return false;
	*ret = (struct unwind_rule){
		.kind = UNWIND_STEP,
		.flags = RULE_INFERRED | (path->is_32_bit ? RULE_32_BIT : 0),
		.cfa_register = dwarf_numbers[cfa.base],
		.cfa_offset = (int32_t)cfa.offset,
	};
	describe_slot(ret, SLOT_RETURN, return_address, cfa);
	for (unsigned slot = SLOT_FP; slot < SLOT_COUNT; slot++)
		for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
			if (slot != SLOT_SP &&
			    dwarf_numbers[number] == unwind_slot_register(slot, path->is_32_bit))
				describe_slot(ret, slot, path->registers[number], cfa);
	return !(ret->lost & 1 << SLOT_RETURN);
}

static bool is_first_visit(struct tracer *tracer, uint64_t address)
{
	uint32_t count = tracer->visited.count;

	return intern_add(&tracer->visited, &address, sizeof(address)) == count;
}

/* The head of a PLT pushes a second word for the lazy resolver, which pops both. */
static bool enters_resolver(const struct elf_file *file, uint64_t jump)
{
	return X86_CODE_IS(file, jump - 6, "\xff\x35") || X86_CODE_IS(file, jump - 6, "\xff\xb3");
}

/* Compilers pad between functions, and hardly ever right after a call that returns. */
static bool is_between_functions(const struct elf_file *file, uint64_t address,
                                 const struct x86_instruction *code)
{
	return (code->flow == FLOW_PADDING && code->next - address > 1) ||
	       X86_CODE_IS(file, address, "\xf3\x0f\x1e\xfa") ||
	       X86_CODE_IS(file, address, "\xf3\x0f\x1e\xfb");
}

static bool follow(struct tracer *tracer, struct path *path, struct unwind_rule *ret)
{
	struct x86_instruction code;

	for (; tracer->budget && is_first_visit(tracer, path->address); tracer->budget--) {
		uint64_t address = path->address;

		if (!x86_decode(tracer->file, address, &code) ||
		    (tracer->avoids_calls && code.flow == FLOW_CALL) ||
		    (path->after_call && is_between_functions(tracer->file, address, &code)))
			return false;
		if (code.flow == FLOW_COMPUTED_JUMP || code.flow == FLOW_UNKNOWN) {
			enum fiber_jump jump = x86_fiber_jump(tracer->file, address, &code);
			if (jump == FIBER_JUMP_RETURNS)
				push(path, path->registers[code.direct]);
			return jump != FIBER_JUMP_NONE && finish(path, ret);
		}
		path->after_call = false;
		path->address = code.flow == FLOW_JUMP ? code.target : code.next;
		if (code.flow == FLOW_JUMP_THROUGH_SLOT && enters_resolver(tracer->file, address))
			path->registers[RSP] = shifted(path->registers[RSP], 2 * word_of(path));
		if (code.flow == FLOW_RETURN || code.flow == FLOW_JUMP_THROUGH_SLOT)
			return finish(path, ret);
		if (code.flow == FLOW_BRANCH && tracer->waiting.count < MAX_PATHS) {
			VECTOR_PUSH(tracer->waiting, *path);
			tracer->waiting.items[tracer->waiting.count - 1].address = code.target;
		}
		/* Skip a fiber's change of stacks: both have one layout, so stay on this one. */
		if (!x86_switches_fiber(tracer->file, address))
			run_any(tracer->file, path, &code);
		path->grew_since_call |= path->stack_at_call.kind == VALUE_SUM &&
		                         path->registers[RSP].base == path->stack_at_call.base &&
		                         path->registers[RSP].offset < path->stack_at_call.offset;
	}
	return false;
}

static struct path path_from(const struct elf_file *file, uint64_t address)
{
	struct path path = {address, elf_file_is_32_bit(file)};

	for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
		path.registers[i] = (struct value){VALUE_SUM, i};
	return path;
}

static bool trace(struct tracer tracer, struct path path, struct unwind_rule *ret)
{
	bool found;

	tracer.budget = MAX_INSTRUCTIONS;
	while (!(found = follow(&tracer, &path, ret)) && tracer.waiting.count)
		path = tracer.waiting.items[--tracer.waiting.count];
	intern_deinit(&tracer.visited);
	free(tracer.waiting.items);
	return found;
}

bool x86_trace(const struct elf_file *file, uint64_t start, bool after_call,
               struct unwind_rule *ret)
{
	struct path path = path_from(file, start);

	if (after_call)
		run_call(&path);
	return trace((struct tracer){file}, path, ret);
}

bool x86_trace_leaf(const struct elf_file *file, uint64_t start, struct unwind_rule *ret)
{
	return trace((struct tracer){file, .avoids_calls = true}, path_from(file, start), ret);
}

/* A register counts as saved only if it was stored; the others may have been changed since. */
static void describe_opening(const struct path *path, struct unwind_rule *ret)
{
	int32_t size = (int32_t)-path->registers[RSP].offset;

	*ret = path->is_32_bit ? unwind_rule_fixed_frame_i386(size) : unwind_rule_fixed_frame(size);
	ret->flags |= RULE_INFERRED;
	for (unsigned i = 0; i < path->store_count; i++) {
		struct value place = path->stores[i].place, content = path->stores[i].content;

		for (unsigned slot = SLOT_FP; slot < SLOT_COUNT; slot++)
			if (slot != SLOT_SP && !(ret->saved & 1 << slot) && place.base == RSP &&
			    content.kind == VALUE_SUM && content.offset == 0 &&
			    dwarf_numbers[content.base] ==
			            unwind_slot_register(slot, path->is_32_bit))
				unwind_rule_save(ret, slot, place.offset - word_of(path));
	}
	ret->lost = (uint8_t) ~(ret->saved | 1 << SLOT_SP);
}

bool x86_trace_opening(const struct elf_file *file, uint64_t entry, uint64_t end,
                       struct unwind_rule *ret)
{
	struct path path = path_from(file, entry);
	const struct value *stack = &path.registers[RSP];
	struct x86_instruction code;

	for (; path.address < end; path.address = code.next) {
		if (!x86_decode(file, path.address, &code))
			return false;
		if ((code.flow == FLOW_BRANCH || code.opcode == 0xeb) && code.target >= code.next &&
		    code.target < end)
			code.next = code.target;
		else if (code.flow >= FLOW_JUMP)
			return false;
		run_any(file, &path, &code);
		if (path.stack_at_call.kind && !same_place(path.stack_at_call, *stack))
			return false;
	}
	if (path.address != end || stack->kind != VALUE_SUM || stack->base != RSP ||
	    stack->offset % 16 != word_of(&path) - 16 || stack->offset < INT32_MIN / 2)
		return false;
	describe_opening(&path, ret);
	return true;
}

#endif
