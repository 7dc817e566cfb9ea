#include "binaries.h"

#include <libelf.h>
#include <sanitizer/allocator_interface.h>
#include <sanitizer/asan_interface.h>

#include "unwind/unwind.h"

int file_with(struct cursor code, const struct made_section *other)
{
	/* An x86 function, at which the long search backwards for a prologue ends. */
	static const uint8_t before[] = {0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3};
	struct made_section sections[3] = {
		{".init", TEXT_ADDRESS - 16, cursor_over(before, sizeof(before))},
		{".text", TEXT_ADDRESS, code},
	};

	if (other)
		sections[2] = *other;
	AUTO_BUFFER struct buffer file = made_elf(sections, other ? 3 : 2);
	return input_file(cursor_of(&file));
}

/* ASan does not watch mapped files, so it is told of the slack in their last page. */
STAND_IN(char *, elf_rawfile, Elf *elf, size_t *size)
{
	char *bytes = __real_elf_rawfile(elf, size);

	if (bytes)
		ASAN_POISON_MEMORY_REGION(bytes + *size, -*size % getpagesize());
	return bytes;
}

STAND_IN(int, elf_end, Elf *elf)
{
	size_t size;
	char *bytes = __real_elf_rawfile(elf, &size);

	if (bytes)
		ASAN_UNPOISON_MEMORY_REGION(bytes, roundup(size, getpagesize()));
	return __real_elf_end(elf);
}

/* The rule for the leaf and its caller, then a root. */
static const struct unwind_rule *give_rule(void *context, const struct walk_frame *frame)
{
	static struct unwind_rule rule;
	struct unwind_rule *rules = context;

	rule = rules[0];
	rules[0] = rules[1];
	rules[1].kind = UNWIND_ROOT;
	return &rule;
}

static void check_rule(const struct unwind_rule *rule)
{
	static const uint8_t stack[512];
	static struct walk walk;
	struct user_state state = {.stack_start = {0x7000}, stack, sizeof(stack)};

	check_registers(rule);
	state.is_32_bit = rule->flags & RULE_32_BIT;
	for (int i = 0; i < REGISTER_COUNT; i++)
		state.registers[i] = 0x7040;
	EXPECT(unwind(&state, give_rule, (struct unwind_rule[]){*rule, *rule}, &walk));
}

static _Thread_local bool is_looking_up;

/* The collector has a ceiling, and any user can bring it a file. */
void __sanitizer_malloc_hook(const volatile void *block, size_t size) /* NOLINT */
{
	if (is_looking_up && size > 64 * MIB) {
		is_looking_up = false;
		EXPECT(size <= 64 * MIB);
	}
}

enum unwind_rule_kind check_address(struct binary *binary, uint64_t address)
{
	struct unwind_rule rule;
	struct binary_name name;

	is_looking_up = true;
	rule = binary_rule(binary, (struct elf_addr){address});
	is_looking_up = false;
	check_rule(&rule);
	binary_name(binary, &(struct debug_search){"/nowhere/app", -1}, (struct elf_addr){address},
	            &name);
	EXPECT(name.text[0] && strlen(name.text) < sizeof(name.text));
	return rule.kind;
}
