/* An input is a .gopclntab section, for a little code. */
#include "binaries.h"
#include "binary/go/go_runtime.h"
#include "binary/lines/lines.h"

#define CODE_SIZE 32

static bool run(struct cursor input)
{
	static const uint8_t code[CODE_SIZE];
	static const uint64_t addresses[] = {TEXT_ADDRESS, TEXT_ADDRESS + 9, TEXT_ADDRESS + 20};
	/* Without a section of its name, it is searched for. */
	const char *name = input.left % 8 == 1 ? ".go.buildinfo" : ".gopclntab";
	int fd = file_with(cursor_over(code, sizeof(code)),
	                   &(struct made_section){name, 0x2000, input});
	AUTO(binary_destroy) struct binary *binary = NULL;
	AUTO(elf_file_destroy) struct elf_file *file = NULL;
	AUTO_BUFFER struct buffer lines = {0};
	bool steps = false;

	EXPECT(elf_file_open(dup(fd), &file) == 0 && binary_open(fd, &binary) == 0);
	for (size_t i = 0; i < ARRAY_LENGTH(addresses); i++)
		steps |= check_address(binary, addresses[i]) == UNWIND_STEP;
	for (size_t i = 0; i < ARRAY_LENGTH(addresses); i++)
		binary_places(binary, (struct elf_addr){addresses[i]}, &lines);
	binary_go_runtime(binary, &(struct go_runtime){0});
	binary_go_body(binary, "main.f");
	binary_go_references(binary, "main.f");
	lines_describe(file, NULL, addresses, ARRAY_LENGTH(addresses), &lines);
	return steps && memmem(lines.data, lines.size, "a.go", 4);
}

struct function {
	uint32_t entry, name, arguments, deferral, sizes, files, lines, more, unit, first_line;
	uint8_t id, flags, unused[2];
};

struct table {
	uint32_t magic;
	uint8_t padding[2], instruction_size, word_size;
	uint64_t function_count, file_count, text_start, offsets[5];
	char names[32];
	uint32_t unit;
	char file[8];
	uint8_t values[12];
	uint32_t index[5];
	struct function functions[2];
};

#define AT(member) offsetof(struct table, member)

/* The first function has a name that the unwinder knows. */
static void add_table(const char *name, uint8_t flags)
{
	struct table table = {
		0xfffffff1,
		.instruction_size = 1,
		8,
		2,
		1,
		TEXT_ADDRESS,
		{AT(names), AT(unit), AT(file), AT(values), AT(index)},
		"main.f",
		.file = "a.go",
		/* Changes and lengths: a frame of 0 bytes, then 24; and 0 throughout. */
		{0, 2, 4, 48, 12, 0, 2, 16, 0},
		{0, AT(functions[0]) - AT(index), 16, AT(functions[1]) - AT(index), CODE_SIZE},
		{{0, 7, .sizes = 1, 6, 1, .flags = flags}, {16, 0, .sizes = 1, 6, 1}},
	};

	snprintf(table.names + 7, sizeof(table.names) - 7, "%s", name);
	add_seed(&table, AT(functions[2]));
}

static void add_seeds(void)
{
	add_table("runtime.systemstack", 2);
	add_table("runtime.asyncPreempt", 0);
	add_table("_rt0_amd64", 0);
}

FUZZ_TARGET(go_table, "go_rule", "go_table_places")
