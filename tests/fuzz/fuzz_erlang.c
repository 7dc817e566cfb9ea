/* An input is a release, and an Erlang VM's memory: its variables, atoms and one module. */
#include "runtime/erlang/beam_code.h"
#include "walked.h"

#define MOST_FETCHES 256
#define TITLE 0x1234567
#define FALSE_ATOM 0x0b

enum {
	ATOM_TABLE = 0x00,
	LISTS = 0x40,
	VARIABLES_END = 0xa8,
	SEGMENTS = VARIABLES_END,
	ATOM = 0xb8,
	TEXT = 0xf0,
	RANGE = 0x108,
	MODULE = 0x118,
	LINES = 0x180,
	FILE_NAME = 0x1c0,
	FUNCTION = 0x1e0,
	END = 0x210
};

static bool run(struct cursor input)
{
	static struct code_description description;
	unsigned release = 27 + cursor_u8(&input) % 2;
	struct beam beam = {release, beam_layout_of(release)};
	AUTO_BUFFER struct buffer padded = {0};
	struct beam_function function;

	buffer_append(&padded, input.at, input.left);
	memset(buffer_extend(&padded, VM_WINDOW_SIZE), 0, VM_WINDOW_SIZE);
	AUTO_BUFFER struct buffer excerpt = as_excerpt(cursor_of(&padded));
	struct vm_memory vm = {{cursor_of(&excerpt)}, .fetch_limit = MOST_FETCHES};
	beam_find_tables(&beam, &vm.source, (struct module_range){BASE, BASE + VARIABLES_END},
	                 TITLE);
	beam_read_ranges(&beam, &vm.source);
	description.line = 0;
	bool is_found = beam_describe(&beam, &vm, BASE + END - 1, &description, &function);
	beam_is_shared_code(&beam, BASE);
	beam_is_normal_exit(&beam, &vm, BASE + FUNCTION + 40);
	for (size_t i = 0; i < CODE_INDEXES; i++)
		free(beam.ranges[i].items);
	return is_found && description.line;
}

static void add_seeds(void)
{
	uint8_t seed[1 + END] = {0};
	uint8_t *bytes = seed + 1;

	put_word(bytes, ATOM_TABLE, TITLE);
	put_word(bytes, ATOM_TABLE + 56, BASE + SEGMENTS);
	for (size_t list = LISTS; list < LISTS + 32 * CODE_INDEXES; list += 32) {
		put_word(bytes, list, BASE + RANGE);
		put_word(bytes, list + 8, 1);
		put_word(bytes, list + 16, 1);
		put_word(bytes, list + 24, BASE + RANGE);
	}
	put_word(bytes, SEGMENTS, BASE + SEGMENTS + 8);
	put_word(bytes, SEGMENTS + 8, BASE + ATOM);
	put_word(bytes, ATOM + 24, strlen("false"));
	memcpy(bytes + TEXT, "false", sizeof("false"));
	put_word(bytes, RANGE, BASE + MODULE);
	put_word(bytes, RANGE + 8, BASE + END);
	put_word(bytes, MODULE, 1);
	put_word(bytes, MODULE + 72, BASE + LINES);
	put_word(bytes, MODULE + 88, BASE + FUNCTION);
	put_word(bytes, FUNCTION + 16, FALSE_ATOM);
	put_word(bytes, FUNCTION + 24, FALSE_ATOM);
	put_word(bytes, LINES, BASE + FILE_NAME);
	put_word(bytes, LINES + 8, 2);
	put_word(bytes, LINES + 16, BASE + LINES + 8);
	put_word(bytes, LINES + 24, BASE + MODULE + 88);
	put_word(bytes, LINES + 32, BASE + MODULE + 96);
	put_word(bytes, FILE_NAME, BASE + FILE_NAME + 8 + 1);
	put_word(bytes, FILE_NAME + 8, 'a' << 4 | 0xf);
	/* From 28 the text lies in a binary. */
	for (seed[0] = 0; seed[0] < 2; seed[0]++) {
		put_word(bytes, ATOM + 32, BASE + TEXT - (seed[0] ? 16 - 2 : 0));
		add_seed(seed, sizeof(seed));
	}
}

FUZZ_TARGET(erlang, "beam_describe", "beam_is_normal_exit")
