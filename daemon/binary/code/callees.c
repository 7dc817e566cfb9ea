#include "binary/code/callees.h"

#include "binary/code/code.h"

#define MOST_SCANNED (512 * KIB)

struct callees callees_find(const struct elf_file *file, struct cfi *cfi, struct elf_addr function)
{
	struct callees found = {0};
	struct elf_range own, other;
	uint64_t largest = 0;

	if (!code_is_native(file) || !cfi_function_range(cfi, function, &own))
		return found;
	for (struct elf_addr at = function;
	     at.v && at.v < MIN(own.end, own.start + MOST_SCANNED);) {
		struct code_step step = code_step_at(file, at);
		if (step.flow == FLOW_COMPUTED_JUMP && !found.computed_jump.v)
			found.computed_jump = at;
		at = step.next;
		if (step.flow < FLOW_CALL || step.flow > FLOW_JUMP ||
		    step.target.v - own.start < own.end - own.start ||
		    !cfi_function_range(cfi, step.target, &other))
			continue;
		if (step.flow == FLOW_BRANCH && !found.cold_part.v)
			found.cold_part.v = other.start;
		if (other.start != step.target.v || other.start == found.cold_part.v)
			continue;
		if (step.flow == FLOW_JUMP && !found.tail_called.v)
			found.tail_called = step.target;
		if (step.flow == FLOW_CALL && other.end - other.start > largest) {
			largest = other.end - other.start;
			found.largest = step.target;
		}
	}
	return found;
}
