/* Unwind rules for Go. */
#include "base/text.h"
#include "binary/code/code.h"
#include "binary/go/go_table.h"

#define MAX_FRAME_SIZE (1 << 30)

#if defined(__aarch64__)
#define INJECTED_CALL (RULE_INTERRUPTS | RULE_LINK_PUSHED)
#else
#define INJECTED_CALL RULE_INTERRUPTS
#endif

enum role {
	ROLE_ORDINARY,
	ROLE_ROOT,
	ROLE_INJECTED, /* A signal handler made it look as if it had been called. */
	ROLE_SYSTEM_STACK, /* Runs runtime code on the thread's own stack. */
	ROLE_C_CALL, /* The same for C code. */
	ROLE_CLONE, /* Changes the stack only in the child. */
};

static enum role role_of(const struct go_function *function)
{
	static const struct {
		const char *name;
		enum role role;
	} roles[] = {
		{"runtime.goexit", ROLE_ROOT},
		{"runtime.mstart", ROLE_ROOT},
		{"runtime.rt0_go", ROLE_ROOT},
		/* These two park the goroutine, and start the thread's stack afresh. */
		{"runtime.mcall", ROLE_ROOT},
		{"runtime.morestack", ROLE_ROOT},
		{"runtime.asyncPreempt", ROLE_INJECTED},
		{"runtime.systemstack", ROLE_SYSTEM_STACK},
		{"runtime.asmcgocall", ROLE_C_CALL},
		{"runtime.clone", ROLE_CLONE},
	};
	char name[32];

	if (!copy_mapped_text(function->name, name, sizeof(name)))
		return ROLE_ORDINARY;
	for (size_t i = 0; i < ARRAY_LENGTH(roles); i++)
		if (text_equal(name, roles[i].name))
			return roles[i].role;
	return text_starts_with(name, "_rt0_") && !strstr(name, "_lib") ? ROLE_ROOT : ROLE_ORDINARY;
}

/* After a change of stacks the frame's size is useless, but FP still points into the old stack. */
static struct unwind_rule across_stacks(const struct go_function *function, enum role role)
{
	struct unwind_rule rule = unwind_rule_frame_pointer();

	rule.flags |= RULE_OTHER_STACK;
#if defined(__aarch64__)
	/* Go's frame record is at the bottom of the frame, so the CFA needs the frame's size. */
	rule.cfa_offset = 8 + function->frame_size;
	rule.saved = 0;
	unwind_rule_save(&rule, SLOT_FP, -rule.cfa_offset);
	unwind_rule_save(&rule, SLOT_RETURN, 8 - rule.cfa_offset);
#endif
	/*
	 * Before Go 1.21 the switching functions had no frame, so FP is their caller's and that
	 * caller would be skipped. That is harmless for C calls, where it is always
	 * runtime.cgocall, but otherwise the stack is cut.
	 */
	if (function->frame_size <= 0 && role != ROLE_C_CALL)
		rule = (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
	if (role == ROLE_SYSTEM_STACK)
		rule.flags |= RULE_STACK_BASE;
	return rule;
}

static struct unwind_rule within_stack(const struct go_function *function)
{
	int32_t size = function->frame_size;
	struct unwind_rule rule = unwind_rule_fixed_frame(size);

	/* Go preserves no register but FP. */
	rule.lost = unwind_rule_frame_pointer().lost;
	if (size <= 0)
		return rule;
	rule.flags |= RULE_FRAME_RECORD;
#if defined(__x86_64__)
	unwind_rule_save(&rule, SLOT_FP, -16);
#else
	rule.saved = 0;
	unwind_rule_save(&rule, SLOT_RETURN, -size);
	unwind_rule_save(&rule, SLOT_FP, -size - 8);
#endif
	return rule;
}

/* Go keeps no frame pointer on i386, so a change of stacks cannot be unwound. */
static struct unwind_rule i386_rule(const struct go_function *function, enum role role)
{
	struct unwind_rule rule = unwind_rule_fixed_frame_i386(function->frame_size);

	if (function->switches_stack && role != ROLE_CLONE)
		rule = (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
	if (role == ROLE_SYSTEM_STACK)
		rule.flags |= RULE_STACK_BASE;
	return rule;
}

/* A function with a frame changes stacks only after it sets FP, and before it frees the frame. */
static bool may_have_switched(const struct elf_file *file, const struct go_function *function,
                              struct elf_addr at)
{
	struct elf_addr entry = {function->entry};

	if (function->frame_size == 0 && at.v != entry.v)
		at.v = entry.v + 1;
	return function->switches_stack && !code_precedes_frame_pointer(file, entry, at);
}

struct unwind_rule go_rule(const struct elf_file *file, const struct go_function *function,
                           struct elf_addr at)
{
	enum role role = role_of(function);

	if (role == ROLE_ROOT)
		return (struct unwind_rule){.kind = UNWIND_ROOT};
	if (function->frame_size < 0 || function->frame_size > MAX_FRAME_SIZE)
		return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
	bool is_i386 = elf_file_is_32_bit(file);
	if (!is_i386 && role != ROLE_CLONE && may_have_switched(file, function, at))
		return across_stacks(function, role);

	struct unwind_rule rule = is_i386 ? i386_rule(function, role) : within_stack(function);
	if (role == ROLE_INJECTED)
		rule.flags |= INJECTED_CALL;
	if (role == ROLE_CLONE)
		rule.flags |= RULE_INFERRED;
	return rule;
}
