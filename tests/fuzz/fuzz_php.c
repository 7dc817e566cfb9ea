/* An input is a PHP process's memory, with the executor's variables at its start. */
#include "runtime/php/php_layout.h"
#include "walked.h"

static const struct php_layout releases[] = {
#include "runtime/php/php_releases.h"
};

enum {
	FRAME = 0x10,
	FUNCTION = 0x50,
	INSTRUCTION = 0x110,
	CLASS = 0x130,
	STRING = 0x140,
	END = 0x160
};

static bool run(struct cursor input)
{
	const struct php_layout *at = &releases[cursor_u8(&input) % ARRAY_LENGTH(releases)];
	struct php_build build = {*at, -(uint64_t)at->current_frame};

	return walk_input(RUNTIME_php, &build, sizeof(build), 0, input);
}

static void add_seeds(void)
{
	for (const struct php_layout *at = releases; at < releases + ARRAY_LENGTH(releases); at++) {
		uint8_t seed[1 + END] = {at - releases};
		uint8_t *bytes = seed + 1;
		put_word(bytes, 0, BASE + FRAME);
		put_word(bytes, FRAME + at->frame_instruction, BASE + INSTRUCTION);
		put_word(bytes, FRAME + at->frame_function, BASE + FUNCTION);
		put_word(bytes, FRAME + at->frame_flags, (uint64_t)at->called_from_c << 16);
		put_word(bytes, FUNCTION, 2);
		put_word(bytes, FUNCTION + at->function_name, BASE + STRING);
		put_word(bytes, FUNCTION + at->function_class, BASE + CLASS);
		put_word(bytes, FUNCTION + at->instruction_count, 1);
		put_word(bytes, FUNCTION + at->instructions, BASE + INSTRUCTION);
		put_word(bytes, FUNCTION + at->function_file, BASE + STRING);
		put_word(bytes, INSTRUCTION + at->instruction_line, 7);
		put_word(bytes, CLASS + at->class_name, BASE + STRING);
		put_word(bytes, STRING + at->string_length, 4);
		put_word(bytes, STRING + at->string_text, 0x6b726f77);
		add_seed(seed, sizeof(seed));
	}
}

FUZZ_TARGET(php, "located_summarise", "describe_function")
