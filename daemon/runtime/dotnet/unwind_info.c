#include "runtime/dotnet/unwind_info.h"

#include "base/memory.h"

#define RBP 5
#define MOST_POPS 8
#define LARGEST_FRAME (1 << 30)

enum {
	PUSH_REGISTER = 0,
	ALLOCATE_LARGE = 1,
	ALLOCATE_SMALL = 2,
	SET_FRAME_POINTER = 3,
	SAVE_REGISTER = 4,
	SAVE_REGISTER_FAR = 5,
	SAVE_VECTOR = 8,
	SAVE_VECTOR_FAR = 9,
	SET_FRAME_POINTER_FAR = 11,
};

int64_t runtime_function_find(struct vm_memory *vm, uint64_t table, uint32_t count, uint64_t offset,
                              struct runtime_function *ret)
{
	for (uint64_t low = 0, high = count; low < high && !vm->failed;) {
		uint64_t middle = (low + high) / 2;
		struct runtime_function function;
		vm_read(vm, table + middle * sizeof(function), &function, sizeof(function));
		if (offset < function.start) {
			high = middle;
		} else if (offset >= function.end) {
			low = middle + 1;
		} else {
			*ret = function;
			return (int64_t)middle;
		}
	}
	return -1;
}

/* Only RBP is ever needed to find a caller. `saved_at` counts from the stack pointer, or is -1. */
static struct unwind_rule frame_of(int64_t size, int64_t saved_at)
{
	struct unwind_rule rule = unwind_rule_fixed_frame((int32_t)size);

	rule.lost = (uint8_t)(0xff << (SLOT_SP + 1));
	if (saved_at >= 0)
		unwind_rule_save(&rule, SLOT_FP, saved_at - size - 8);
	return rule;
}

/*
 * Epilogues have no unwind data, so decode them. Once the frame is released they only pop registers
 * and leave.
 */
static bool find_epilogue(struct vm_memory *vm, uint64_t base, struct runtime_function function,
                          uint64_t at, struct unwind_rule *ret)
{
	int64_t pops = 0, saved_at = -1;

	for (; pops < MOST_POPS; pops++, at++) {
		bool is_extended = vm_u8(vm, at) == 0x41;
		uint8_t code = vm_u8(vm, at + is_extended);
		if ((code & 0xf8) != 0x58)
			break;
		if (!is_extended && code == 0x58 + RBP)
			saved_at = 8 * pops;
		at += is_extended;
	}
	uint8_t code = vm_u8(vm, at);
	uint64_t target = at + 5 + (int32_t)vm_u32(vm, at + 1) - base;
	/* A tail call through a register is marked with a prefix that it does not need. */
	bool leaves = code == 0xc3 || (pops && code == 0xe9) ||
	              (code == 0xe9 && target - function.start >= function.end - function.start) ||
	              (code == 0xff && vm_u8(vm, at + 1) == 0x25) ||
	              ((code & 0xf8) == 0x48 && vm_u8(vm, at + 1) == 0xff &&
	               (vm_u8(vm, at + 2) & 0x38) == 0x20);
	*ret = frame_of(8 * pops, saved_at);
	return leaves;
}

struct unwind_rule runtime_function_rule(struct vm_memory *vm, uint64_t base,
                                         struct runtime_function function, uint64_t at,
                                         bool is_interrupted)
{
	uint64_t info = base + function.unwind_info, done = at - base - function.start;
	uint64_t end = info + 4 + 2 * (uint64_t)vm_u8(vm, info + 2);
	int64_t size = 0, saved_at = -1, pointer_at = -1;
	struct unwind_rule rule;

	if (is_interrupted && find_epilogue(vm, base, function, at, &rule))
		return rule;
	/* The unwind codes list the prologue's instructions in reverse. */
	for (uint64_t next = info + 4; next < end;) {
		uint16_t code = vm_u16(vm, next);
		unsigned operation = code >> 8 & 15, operand = code >> 12;
		bool is_far = operation == SAVE_REGISTER_FAR || operation == SAVE_VECTOR_FAR ||
		              operation == SET_FRAME_POINTER_FAR ||
		              (operation == ALLOCATE_LARGE && operand);
		bool is_near = !is_far && (operation == SAVE_REGISTER || operation == SAVE_VECTOR ||
		                           operation == ALLOCATE_LARGE);
		int64_t argument = is_far    ? vm_u32(vm, next + 2)
		                   : is_near ? 8 * vm_u16(vm, next + 2)
		                             : 0;
		next += is_far ? 6 : is_near ? 4 : 2;
		if ((code & 0xff) > done)
			continue;
		/* After on-stack replacement, the outer of two saved RBPs is the caller's. */
		if (operation == PUSH_REGISTER && operand == RBP)
			saved_at = size;
		if (operation == PUSH_REGISTER || operation == ALLOCATE_SMALL)
			size += 8 + (operation == ALLOCATE_SMALL ? 8 * operand : 0);
		else if (operation == ALLOCATE_LARGE)
			size += argument;
		else if (operation == SET_FRAME_POINTER)
			pointer_at = size + 16 * (vm_u8(vm, info + 3) >> 4);
		else if (operation == SET_FRAME_POINTER_FAR)
			pointer_at = size + 16 * argument;
	}
	if (MAX(size, pointer_at) > LARGEST_FRAME)
		return (struct unwind_rule){UNWIND_UNSUPPORTED};
	rule = frame_of(size, saved_at);
	/* A method that sets a frame pointer may move its stack pointer, so unwind by FP. */
	if (pointer_at >= 0) {
		rule.cfa_register = REGISTER_FP;
		rule.cfa_offset -= (int32_t)pointer_at;
	}
	return rule;
}
