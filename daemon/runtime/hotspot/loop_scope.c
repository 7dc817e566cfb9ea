#include "runtime/hotspot/loop_scope.h"

#include "runtime/hotspot/instruction.h"

#define FARTHEST_START 4096
#define LONGEST_FAILURE 32
#define LONGEST_REMAINDER 128
#define CHECKS_TRIED 8
#define DEEPEST_INLINING 64

/* The scope of a failed check's call. 0 unless `at` leads straight to a call with a pc_entry. */
static uint32_t scope_of_failure(struct vm_memory *vm, const struct hotspot_layout *layout,
                                 const struct blob *blob, uint64_t at)
{
	for (unsigned count = 0; count < LONGEST_FAILURE && at >= blob->code && at < blob->stubs;
	     count++) {
		struct instruction code = instruction_read(vm, at);
		if (code.flow == FLOW_CALL) {
			struct pc_entry entry = blob_next_pc(vm, layout, blob, code.next);
			return entry.address == code.next ? entry.scope : 0;
		}
		if (code.flow != FLOW_ONWARD && code.flow != FLOW_JUMP)
			break;
		at = code.flow == FLOW_JUMP ? code.target : code.next;
	}
	return 0;
}

static bool is_inlined_into(struct vm_memory *vm, const struct hotspot_layout *layout,
                            const struct blob *blob, uint32_t inner, uint32_t outer)
{
	uint64_t method = outer ? blob_scope(vm, layout, blob, outer).method : blob->method;
	struct scope scope = blob_scope(vm, layout, blob, inner);

	for (unsigned depth = 0; scope.caller && depth < DEEPEST_INLINING; depth++) {
		scope = blob_scope(vm, layout, blob, scope.caller);
		if (scope.method == method)
			return true;
	}
	return false;
}

uint32_t loop_scope(struct vm_memory *vm, const struct hotspot_layout *layout,
                    const struct blob *blob, uint64_t end, uint32_t around)
{
	uint64_t targets[CHECKS_TRIED] = {0};
	unsigned count = 0;
	uint64_t start = blob_previous_pc(vm, layout, blob, end), at = start;

	while (at < end && end - at < FARTHEST_START) {
		struct instruction code = instruction_read(vm, at);
		if (code.flow == FLOW_BRANCH && code.target > end)
			targets[count++ % CHECKS_TRIED] = code.target;
		at = code.next ?: UINT64_MAX;
	}
	for (unsigned i = 1; at == end && i <= CHECKS_TRIED && i <= count; i++) {
		uint32_t scope =
			scope_of_failure(vm, layout, blob, targets[(count - i) % CHECKS_TRIED]);
		if (scope)
			return is_inlined_into(vm, layout, blob, scope, around) ? scope : around;
	}
	/* The last few rounds of an unrolled loop come just after its safepoint. */
	struct pc_entry before = blob_next_pc(vm, layout, blob, start);
	bool is_remainder = before.address == start && before.scope &&
	                    end - start < LONGEST_REMAINDER && !instruction_follows_call(vm, start);
	return is_remainder && is_inlined_into(vm, layout, blob, before.scope, around)
	               ? before.scope
	               : around;
}
