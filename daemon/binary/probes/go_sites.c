#include "binary/probes/go_sites.h"

#include "binary/code/code.h"

#define LONGEST_CHECK 8
#define LONGEST_GROWTH 80 /* The path to morestack saves and restores each argument register. */
#define MAX_INSTRUCTIONS 65536
#define MAX_RETURNS 256

/* Whether the code calls something, which is morestack, and then starts the function again. */
static bool grows_stack(const struct elf_file *file, struct elf_addr at, struct elf_addr entry)
{
	bool has_called = false;

	for (int i = 0; i < LONGEST_GROWTH && at.v; i++) {
		struct code_step step = code_step_at(file, at);
		if (step.flow >= FLOW_BRANCH)
			return has_called && step.flow == FLOW_JUMP && step.target.v == entry.v;
		has_called |= step.flow == FLOW_CALL;
		at = step.next;
	}
	return false;
}

struct elf_addr go_call_start(const struct elf_file *file, struct elf_addr entry)
{
	struct elf_addr start = entry, at = entry;

	for (int i = 0; i < LONGEST_CHECK && at.v; i++) {
		struct code_step step = code_step_at(file, at);
		if (step.flow == FLOW_BRANCH && grows_stack(file, step.target, entry))
			start = step.next;
		else if (step.flow > FLOW_PADDING)
			break;
		at = step.next;
	}
	return start;
}

/* Decodes straight through, since Go's compiler puts no data between a function's instructions. */
void go_add_returns(const struct elf_file *file, const struct go_table *table,
                    struct elf_addr inside, struct function_exits *exits)
{
	struct go_function function, here;

	if (!go_table_find(table, inside, &function))
		return;
	struct elf_addr at = {function.entry};
	for (int i = 0; i < MAX_INSTRUCTIONS && exits->count < MAX_RETURNS &&
	                go_table_find(table, at, &here) && here.entry == function.entry;
	     i++) {
		struct code_step step = code_step_at(file, at);
		if (step.flow == FLOW_RETURN && here.frame_size == 0)
			VECTOR_PUSH(*exits, (struct function_exit){at.v, EXIT_BY_RETURN});
		at = step.next;
	}
}
