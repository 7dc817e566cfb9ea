#include "runtime/hotspot/instruction.h"

#if defined(__x86_64__)

#include "binary/code/x86_instruction.h"

#define THREAD_REGISTER 15

static uint8_t dwarf_number(uint8_t encoded)
{
	static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};

	return encoded < sizeof(numbers) ? numbers[encoded] : encoded;
}

static void take_arithmetic(const struct x86_instruction *code, struct instruction *ret)
{
	enum {
		ADD = 0,
		SUBTRACT = 5,
		TEST_ONLY = 7
	};
	unsigned operation = code->reg & 7;

	if (code->direct != X86_SP || operation == TEST_ONLY)
		return;
	if ((operation == ADD || operation == SUBTRACT) && code->immediate > INT32_MIN)
		ret->sp_change = (int32_t)(operation == ADD ? code->immediate : -code->immediate);
	else
		ret->effect = EFFECT_LOSES_SP;
}

static void take_move(const struct x86_instruction *code, struct instruction *ret)
{
	bool is_store = code->opcode == 0x89, is_sum = code->opcode == 0x8d;
	uint8_t target = is_store ? code->direct : code->reg;
	uint8_t source = is_store ? code->reg : is_sum ? code->base : code->direct;
	uint8_t loaded_from = code->opcode == 0x8b ? code->base : X86_NO_REGISTER;

	ret->slot = (int32_t)code->displacement;
	ret->sp_source = dwarf_number(source);
	if (target == X86_SP && source == X86_SP)
		ret->sp_change = ret->slot;
	else if (target == X86_SP && loaded_from == X86_SP)
		ret->effect = EFFECT_RESTORES_SP;
	else if (target == X86_SP)
		ret->effect = loaded_from == THREAD_REGISTER ? EFFECT_LOADS_SP : EFFECT_LOSES_SP;
	else if (target == X86_FP && source == X86_SP)
		ret->effect = EFFECT_SETS_FP;
	else if (is_store && source == X86_FP && code->base == X86_SP)
		ret->effect = EFFECT_SAVES_FP;
	else if (target == X86_FP && loaded_from == X86_SP)
		ret->effect = EFFECT_RESTORES_FP;
	else if (loaded_from == X86_FP && ret->slot == FRAME_SENDER_SP)
		ret->effect = EFFECT_LOADS_SENDER;
	if (source == X86_SP || ret->effect == EFFECT_LOADS_SENDER)
		ret->written = dwarf_number(target);
}

static void take_effect(const struct x86_instruction *code, struct instruction *ret)
{
	switch (code->opcode) {
	case 0x50 ... 0x57:
		ret->pushed = dwarf_number(code->reg);
		ret->effect = code->reg == X86_FP ? EFFECT_SAVES_FP : EFFECT_NONE;
		ret->sp_change = ret->slot = -8;
		break;
	case 0x58 ... 0x5f:
		ret->popped = dwarf_number(code->reg);
		ret->effect = code->reg == X86_FP   ? EFFECT_RESTORES_FP
		              : code->reg == X86_SP ? EFFECT_RESTORES_SP
		                                    : EFFECT_NONE;
		ret->sp_change = 8;
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		ret->sp_change = -8;
		break;
	case 0xff:
		ret->sp_change = (code->reg & 7) == 6 ? -8 : 0;
		break;
	case 0x8f:
	case 0x9d:
		ret->sp_change = 8;
		break;
	case 0xc9:
		ret->effect = EFFECT_LEAVES;
		break;
	case 0x81:
	case 0x83:
		take_arithmetic(code, ret);
		break;
	case 0x89:
	case 0x8b:
	case 0x8d:
		if (code->wide)
			take_move(code, ret);
		break;
	case 0x03:
	case 0x2b:
		ret->effect = code->reg == X86_SP ? EFFECT_LOSES_SP : EFFECT_NONE;
		break;
	default:
		break;
	}
}

struct instruction instruction_read(struct vm_memory *vm, uint64_t address)
{
	struct instruction ret = {
		.pushed = NO_REGISTER, .popped = NO_REGISTER, .written = NO_REGISTER};
	struct x86_instruction code;
	uint8_t bytes[X86_LONGEST];

	vm_read(vm, address, bytes, sizeof(bytes));
	if (vm->failed ||
	    !x86_decode_bytes(cursor_over(bytes, sizeof(bytes)), address, false, &code))
		return ret;
	ret.next = code.next;
	ret.target = code.target;
	ret.flow = code.flow == FLOW_PADDING             ? FLOW_ONWARD
	           : code.flow == FLOW_JUMP_THROUGH_SLOT ? FLOW_COMPUTED_JUMP
	                                                 : code.flow;
	take_effect(&code, &ret);
	return ret;
}

/* HotSpot's calls are either relative (e8) or through a register (ff d0 to ff d7). */
bool instruction_follows_call(struct vm_memory *vm, uint64_t address)
{
	return vm_u8(vm, address - 5) == 0xe8 || (vm_u16(vm, address - 2) & 0xf8ff) == 0xd0ff;
}

uint8_t sender_register(const struct hotspot_layout *layout)
{
	return 13;
}

#endif
