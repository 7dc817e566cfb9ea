#include "runtime/hotspot/instruction.h"

#if defined(__aarch64__)

#include "binary/code/arm64_instruction.h"

#define THREAD_REGISTER 28
#define FIRST_VERSION_WITH_SENDER_IN_X19 20

static void take_pair(uint32_t code, struct instruction *ret)
{
	bool is_vector = code >> 26 & 1;
	unsigned size = code >> 30, mode = code >> 23 & 3;
	int32_t distance = signed_field(code, 15, 7) * (4 << (is_vector ? size : size / 2));

	/* Modes 1 (post-index) and 3 (pre-index) update the base register. */
	ret->sp_change = mode & 1 ? distance : 0;
	ret->slot = mode == 1 ? 0 : distance;
	if (!is_vector && (code & 31) == REGISTER_FP && (code >> 10 & 31) == REGISTER_LR)
		ret->effect = code >> 22 & 1 ? EFFECT_RESTORES_FP : EFFECT_SAVES_FP;
}

static void take_sum(uint32_t code, struct instruction *ret)
{
	unsigned target = code & 31, source = code >> 5 & 31;
	int32_t amount = (code >> 10 & 0xfff) << (code >> 22 & 1 ? 12 : 0);

	ret->slot = code >> 30 & 1 ? -amount : amount;
	if (target == REGISTER_SP && source == REGISTER_SP)
		ret->sp_change = ret->slot;
	else if (target == REGISTER_SP)
		ret->effect = source == REGISTER_FP && !amount ? EFFECT_LEAVES : EFFECT_LOSES_SP;
	else if (source == REGISTER_SP && target == REGISTER_FP)
		ret->effect = EFFECT_SETS_FP;
	else if (source == REGISTER_SP)
		ret->written = target;
}

static void take_effect(uint32_t code, struct instruction *ret)
{
	unsigned base = code >> 5 & 31;

	if ((code & 0x3a000000) == 0x28000000 && base == REGISTER_SP) { /* LDP and STP */
		take_pair(code, ret);
	} else if ((code & 0x3b200400) == 0x38000400 && base == REGISTER_SP) { /* With writeback. */
		ret->sp_change = signed_field(code, 12, 9);
	} else if ((code & 0xbf800000) == 0x91000000) { /* ADD and SUB of a number */
		take_sum(code, ret);
	} else if ((code & 0xffffffe0) == 0xf85f83a0) { /* LDUR from FP - 8 */
		ret->effect = EFFECT_LOADS_SENDER;
		ret->written = code & 31;
	} else if ((code & 0xffc0001f) == 0xf9400008 && base == THREAD_REGISTER) {
		ret->effect = EFFECT_LOADS_SP; /* Into x8, if a move to SP follows. */
	} else if (((code & 0x3fe00000) == 0x0b200000 || (code & 0xff800000) == 0x92000000) &&
	           (code & 31) == REGISTER_SP) { /* ADD and SUB of a register, and AND */
		ret->effect = EFFECT_LOSES_SP;
	} else if ((code & 0xbf800000) == 0x0c800000 && base == REGISTER_SP) { /* LD1 and ST1 */
		ret->effect = EFFECT_LOSES_SP;
	}
}

struct instruction instruction_read(struct vm_memory *vm, uint64_t address)
{
	uint32_t code = vm_u32(vm, address);
	struct instruction ret = {FLOW_ONWARD, address + 4, .pushed = NO_REGISTER,
	                          .popped = NO_REGISTER, .written = NO_REGISTER};

	if (is_return(code)) {
		ret.flow = FLOW_RETURN;
	} else if (is_call(code)) {
		ret.flow = FLOW_CALL;
	} else if (is_dead_end(code)) {
		ret.flow = (code & 0xfeff0000) == 0xd61f0000 ? FLOW_COMPUTED_JUMP : FLOW_UNKNOWN;
	} else if (is_jump(code)) {
		ret.flow = FLOW_JUMP;
		ret.target = address + 4 * signed_field(code, 0, 26);
	} else if (branch_distance(code)) {
		ret.flow = FLOW_BRANCH;
		ret.target = address + branch_distance(code);
	} else {
		take_effect(code, &ret);
	}
	if (ret.effect == EFFECT_LOADS_SP && vm_u32(vm, ret.next) != 0x9100011f)
		ret.effect = EFFECT_NONE;
	return ret;
}

bool instruction_follows_call(struct vm_memory *vm, uint64_t address)
{
	return address % 4 == 0 && is_call(vm_u32(vm, address - 4));
}

uint8_t sender_register(const struct hotspot_layout *layout)
{
	return layout->version >= FIRST_VERSION_WITH_SENDER_IN_X19 ? 19 : 13;
}

#endif
