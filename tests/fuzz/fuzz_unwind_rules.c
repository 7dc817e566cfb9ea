/* An input is an .eh_frame section, for a little code. */
#include <dwarf.h>

#include "binaries.h"

#define CODE_SIZE 8

static bool run(struct cursor input)
{
	static const uint8_t code[CODE_SIZE];
	int fd = file_with(cursor_over(code, sizeof(code)),
	                   &(struct made_section){".eh_frame", 0x2000, input});
	AUTO(binary_destroy) struct binary *binary = NULL;
	bool steps = false;

	EXPECT(binary_open(fd, &binary) == 0);
	for (uint64_t offset = 0; offset < CODE_SIZE; offset += 2)
		steps |= check_address(binary, TEXT_ADDRESS + offset) == UNWIND_STEP;
	return steps;
}

static void add_entry(struct buffer *section, const void *head, size_t head_size,
                      struct cursor rest)
{
	buffer_append(section, &(uint32_t){head_size + rest.left}, sizeof(uint32_t));
	buffer_append(section, head, head_size);
	buffer_append(section, rest.at, rest.left);
}

#define BYTES(...) cursor_over((uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

/* A common entry with the usual first row, and one for the code that goes on with `program`. */
static void add_program(struct cursor program)
{
	AUTO_BUFFER struct buffer section = {0};

	add_entry(&section, &(uint32_t){0}, sizeof(uint32_t),
	          BYTES(1, 'z', 'R', 0, 1, 0x78, 16, 1, DW_EH_PE_udata4, DW_CFA_def_cfa, 7, 8,
	                DW_CFA_offset | 16, 1));
	/* The last byte is the length of its augmentation. */
	uint32_t head[] = {section.size + 4, TEXT_ADDRESS, CODE_SIZE, 0};
	add_entry(&section, head, 3 * sizeof(uint32_t) + 1, program);
	add_seed(section.data, section.size);
}

static void add_seeds(void)
{
	const uint8_t next = DW_CFA_advance_loc | 2;

	add_program(BYTES(next, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | 6, 2, next,
	                  DW_CFA_def_cfa_register, 6, DW_CFA_remember_state, DW_CFA_register, 3, 12,
	                  DW_CFA_undefined, 16, next, DW_CFA_restore_state));
	/* As in a PLT. */
	add_program(BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0,
	                  DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl,
	                  DW_OP_plus));
	/* As in code that has realigned its stack. */
	add_program(BYTES(DW_CFA_def_cfa_expression, 10, DW_OP_breg7, 8, DW_OP_breg9, 0, DW_OP_lit8,
	                  DW_OP_mul, DW_OP_plus, DW_OP_deref, DW_OP_plus_uconst, 8,
	                  DW_CFA_expression, 6, 5, DW_OP_breg6, 0, DW_OP_const1u, 8, DW_OP_minus));
}

FUZZ_TARGET(unwind_rules, "cfi_rule", "unwind")
