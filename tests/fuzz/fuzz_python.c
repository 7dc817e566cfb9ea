/* An input is a version, and a Python process's memory. */
#include "runtime/python/python_version.h"
#include "runtime/thread_values.h"
#include "walked.h"

#define OLDEST 9
#define VERSIONS 7

/* Where each object lies. The thread's values open the memory. */
enum {
	STATE = 0x100,
	C_FRAME = 0x1c0,
	FRAME = 0x1e0,
	CODE = 0x260,
	TYPE = 0x350,
	TEXT = 0x390,
	LINES = 0x3d8,
	VECTOR = 0x408,
	THREAD = 0x420,
	END = 0x430
};

static struct python_build build_of(uint8_t choice)
{
	struct python_build build = {*python_release(OLDEST + choice % VERSIONS, false), END};

	/* A real interpreter's state is too large for an input. */
	build.at.first_thread = 0;
	return build;
}

static uint64_t thread_pointer(const struct python_layout *at)
{
	return at->version >= FIRST_PYTHON_WITHOUT_KEY ? BASE + THREAD : BASE - GLIBC_VALUES;
}

static bool run(struct cursor input)
{
	struct python_build build = build_of(cursor_u8(&input));

	return walk_input(RUNTIME_python, &build, sizeof(build), thread_pointer(&build.at), input);
}

static void add_version(uint8_t choice)
{
	struct python_layout at = build_of(choice).at;
	bool is_object = at.version < FIRST_PYTHON_WITH_DATA_STACK;
	bool has_c_frame = at.c_frame && !is_object;
	uint8_t seed[1 + END] = {choice};
	uint8_t *bytes = seed + 1;

	put_word(bytes, 0, BASE + STATE);
	put_word(bytes, THREAD + TLS_VECTOR, BASE + VECTOR);
	put_word(bytes, VECTOR + 16, BASE);
	put_word(bytes, STATE + 16, BASE);
	put_word(bytes, STATE + at.thread_id, thread_pointer(&at));
	if (has_c_frame)
		put_word(bytes, STATE + at.c_frame, BASE + C_FRAME);
	put_word(bytes, (has_c_frame ? C_FRAME : STATE) + at.current_frame, BASE + FRAME);
	put_word(bytes, FRAME + at.frame_code, BASE + CODE);
	put_word(bytes, FRAME + at.frame_instruction,
	         is_object ? 2 : BASE + CODE + at.code_instructions + 4);
	put_word(bytes, CODE + at.object_type, BASE + TYPE);
	put_word(bytes, CODE + at.text_length, 8);
	put_word(bytes, CODE + at.code_first_line, 1);
	put_word(bytes, CODE + at.code_file, BASE + TEXT);
	put_word(bytes, CODE + at.code_name, BASE + TEXT);
	put_word(bytes, CODE + at.code_lines, BASE + LINES);
	put_word(bytes, TYPE + at.type_size, at.code_instructions);
	put_word(bytes, TYPE + at.type_size + 8, is_object ? 0 : 2);
	put_word(bytes, TEXT + at.text_length, 4);
	put_word(bytes, TEXT + at.text_state, 0x64); /* Compact ASCII. */
	put_word(bytes, TEXT + at.ascii_text, 0x6b726f77);
	put_word(bytes, LINES + at.text_length, 6);
	put_word(bytes, LINES + at.bytes_data, is_object ? 0x010401020102 : 0x0000d80444e9);
	add_seed(seed, sizeof(seed));
}

static void add_seeds(void)
{
	for (uint8_t choice = 0; choice < VERSIONS; choice++)
		add_version(choice);
}

FUZZ_TARGET(python, "python_summarise", "python_name_frame")
