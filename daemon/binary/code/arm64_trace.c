#include "binary/code/arm64_trace.h"

#include "base/memory.h"
#include "binary/code/arm64_instruction.h"

#if defined(__aarch64__)

#define MAX_INSTRUCTIONS 4096
#define MAX_BRANCHES 256
#define MAX_STORES 4

#define BRANCH_TO_X16 0xd61f0200
#define PUSH_X16_AND_LINK 0xa9bf7bf0
#define LAST_SCRATCH_REGISTER 18

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_CONSTANT,
	VALUE_SUM, /* What `base` held at the start, plus the offset. */
	VALUE_LOADED, /* What memory held at that sum. */
};

struct value {
	uint8_t kind, base;
	int32_t offset;
};

struct path {
	uint64_t address;
	struct value registers[REGISTER_SP + 1];
	struct {
		struct value place, content;
	} stores[MAX_STORES]; /* Of FP and the link register only. */
	unsigned store_count;
};

struct tracer {
	const struct elf_file *file;
	VECTOR(struct path) waiting;
	uint64_t branches[MAX_BRANCHES];
	unsigned branch_count, instructions;
};

static const struct value unknown;

static struct value plus(struct value value, int64_t amount)
{
	int64_t sum = value.offset + amount;

	if (value.kind == VALUE_UNKNOWN || value.kind == VALUE_LOADED || sum != (int32_t)sum)
		return amount ? unknown : value;
	value.offset = (int32_t)sum;
	return value;
}

static struct value constant(int64_t number)
{
	return plus((struct value){.kind = VALUE_CONSTANT}, number);
}

/* For the operands in which number 31 is the zero register, not SP. */
static void set_general(struct path *path, unsigned number, struct value value)
{
	if (number != REGISTER_SP)
		path->registers[number] = value;
}

static struct value load(const struct path *path, struct value place)
{
	if (place.kind != VALUE_SUM)
		return unknown;
	for (unsigned i = path->store_count; i-- > 0;)
		if (path->stores[i].place.base == place.base &&
		    path->stores[i].place.offset == place.offset)
			return path->stores[i].content;
	place.kind = VALUE_LOADED;
	return place;
}

static void transfer(struct path *path, bool is_load, unsigned number, struct value place)
{
	if (is_load) {
		set_general(path, number, load(path, place));
	} else if ((number == REGISTER_FP || number == REGISTER_LR) && place.kind == VALUE_SUM) {
		unsigned i = MIN(path->store_count, MAX_STORES - 1);

		path->stores[i].place = place;
		path->stores[i].content = path->registers[number];
		path->store_count = i + 1;
	}
}

/* Returns the address. Modes 1 and 3 write the sum back, after and before the access. */
static struct value indexed(struct path *path, uint32_t code, unsigned mode, int64_t distance)
{
	struct value *base = &path->registers[code >> 5 & 31];
	struct value before = *base, sum = plus(before, distance);

	if (mode & 1)
		*base = sum;
	return mode == 1 ? before : sum;
}

static void run_memory_access(struct path *path, uint32_t code)
{
	bool is_vector = code >> 26 & 1, is_load = code >> 22 & 1;
	unsigned first = code & 31, size = code >> 30;
	struct value place = unknown;

	if ((code & 0x3a000000) == 0x28000000) { /* LDP and STP */
		unsigned scale = 2 + (is_vector ? size : size / 2);

		place = indexed(path, code, code >> 23 & 3,
		                signed_field(code, 15, 7) * (1 << scale));
		if (is_vector)
			return;
		transfer(path, is_load, first, size == 2 ? place : unknown);
		transfer(path, is_load, code >> 10 & 31, size == 2 ? plus(place, 8) : unknown);
		return;
	}
	if ((code & 0x3b200000) == 0x38000000) /* LDR and STR, with 9 signed bits */
		place = indexed(path, code, code >> 10 & 3, signed_field(code, 12, 9));
	else if ((code & 0x3b000000) == 0x39000000) /* with 12 scaled bits */
		place = indexed(path, code, 0, (code >> 10 & 0xfff) << size);
	else
		is_load = true; /* Literals and atomics keep something else in that bit. */
	if (!is_vector)
		transfer(path, is_load || code >> 23 & 1, first,
		         size == 3 && !(code >> 23 & 1) ? place : unknown);
}

static void run_arithmetic(struct path *path, uint32_t code)
{
	unsigned target = code & 31, half = code >> 21 & 3;
	struct value left = path->registers[code >> 5 & 31];
	struct value right = path->registers[code >> 16 & 31];
	struct value old = path->registers[target];
	int64_t sign = code >> 30 & 1 ? -1 : 1, number = code >> 5 & 0xffff;

	if ((code & 0xbf800000) == 0x91000000) /* ADD and SUB of a number */
		path->registers[target] =
			plus(left, sign * ((code >> 10 & 0xfff) << (code >> 22 & 1 ? 12 : 0)));
	else if ((code & 0xbfe0fc00) == 0x8b206000 && right.kind == VALUE_CONSTANT)
		path->registers[target] = plus(left, sign * right.offset);
	else if ((code & 0x3fe00000) == 0x0b200000 || (code & 0x7f800000) == 0x12000000 ||
	         (code & 0xffa0f800) == 0x04205000) /* The rest that can write SP: AND, ADDVL */
		path->registers[target] = unknown;
	else if ((code & 0xffe0ffe0) == 0xaa0003e0 && (code >> 16 & 31) != REGISTER_SP) /* MOV */
		set_general(path, target, right);
	else if ((code & 0x7f800000) == 0x52800000 && half < 2) /* MOVZ */
		set_general(path, target, constant(number << 16 * half));
	else if ((code & 0x7f800000) == 0x72800000 && half == 1 && old.kind == VALUE_CONSTANT)
		set_general(path, target,
		            constant(number << 16 | (old.offset & 0xffff))); /* MOVK */
	else if ((code & 0x1c000000) == 0x10000000 || (code & 0x0e000000) == 0x0a000000)
		set_general(path, target, unknown);
}

static void forget_scratch_registers(struct path *path)
{
	for (unsigned i = 0; i <= LAST_SCRATCH_REGISTER; i++)
		path->registers[i] = unknown;
	path->registers[REGISTER_LR] = unknown;
}

static void describe_slot(struct unwind_rule *rule, unsigned slot, struct value value,
                          struct value cfa)
{
	/* What is saved below the stack pointer may be overwritten at any moment. */
	if (value.kind == VALUE_LOADED && value.base == cfa.base && value.offset >= 0 &&
	    value.offset < cfa.offset) {
		unwind_rule_save(rule, slot, value.offset - cfa.offset);
	} else if (value.kind != VALUE_SUM || value.offset != 0) {
		rule->lost |= 1 << slot;
	} else if (slot == SLOT_RETURN || value.base != REGISTER_FP) {
		rule->moved |= 1 << slot;
		rule->places[slot] = value.base;
	}
}

static bool finish(const struct path *path, unsigned link, struct unwind_rule *ret)
{
	struct value cfa = path->registers[REGISTER_SP];

	if (cfa.kind != VALUE_SUM || cfa.offset < 0 ||
	    (cfa.base != REGISTER_SP && cfa.base != REGISTER_FP))
		return false;
	*ret = (struct unwind_rule){
		.kind = UNWIND_STEP,
		.flags = RULE_INFERRED,
		.cfa_register = cfa.base,
		.cfa_offset = cfa.offset,
		.lost = unwind_rule_frame_pointer().lost,
	};
	describe_slot(ret, SLOT_RETURN, path->registers[link], cfa);
	describe_slot(ret, SLOT_FP, path->registers[REGISTER_FP], cfa);
	return !(ret->lost & 1 << SLOT_RETURN);
}

/* Each branch is followed only once, so that loops end. */
static bool is_new_branch(struct tracer *tracer, uint64_t address)
{
	for (unsigned i = 0; i < tracer->branch_count; i++)
		if (tracer->branches[i] == address)
			return false;
	if (tracer->branch_count == MAX_BRANCHES)
		return false;
	tracer->branches[tracer->branch_count++] = address;
	return true;
}

static bool follow(struct tracer *tracer, struct path *path, struct unwind_rule *ret)
{
	while (tracer->instructions++ < MAX_INSTRUCTIONS) {
		uint64_t address = path->address;
		uint32_t code = instruction_at(tracer->file, address);

		path->address += 4;
		/* RETAA and RETAB have 31 where RET names its register. */
		if (is_return(code))
			return finish(path, MIN(code >> 5 & 31, REGISTER_LR), ret);
		/* Stubs and tail calls jump through x16 or x17; jump tables use other registers. */
		if (code == BRANCH_TO_X16 || code == BRANCH_TO_X17) {
			/* The head of a PLT leaves its push for the loader to pop. */
			if (instruction_at(tracer->file, address - 16) == PUSH_X16_AND_LINK)
				path->registers[REGISTER_SP] =
					plus(path->registers[REGISTER_SP], 16);
			return finish(path, REGISTER_LR, ret);
		}
		if (is_dead_end(code) ||
		    ((is_jump(code) || branch_distance(code)) && !is_new_branch(tracer, address)))
			return false;
		if (is_jump(code)) {
			path->address = address + 4 * signed_field(code, 0, 26);
		} else if (branch_distance(code)) {
			struct path taken = *path;

			taken.address = address + branch_distance(code);
			VECTOR_PUSH(tracer->waiting, taken);
		} else if (is_call(code)) {
			forget_scratch_registers(path);
		} else if ((code & 0x0a000000) == 0x08000000) {
			run_memory_access(path, code);
		} else {
			run_arithmetic(path, code);
		}
	}
	return false;
}

/*
 * A call that never returns may be followed by another function. Such a path yields no rule, as it
 * should: the next function only saves and restores the link register, which the call has made
 * unknown.
 */
bool arm64_trace(const struct elf_file *file, uint64_t start, bool after_call,
                 struct unwind_rule *ret)
{
	struct tracer tracer = {.file = file};
	struct path path = {.address = start};
	bool found;

	for (unsigned i = 0; i < ARRAY_LENGTH(path.registers); i++)
		path.registers[i] = (struct value){.kind = VALUE_SUM, .base = i};
	if (after_call)
		forget_scratch_registers(&path);
	while (!(found = follow(&tracer, &path, ret)) && tracer.waiting.count)
		path = tracer.waiting.items[--tracer.waiting.count];
	free(tracer.waiting.items);
	return found;
}

#endif
