/* An input is a version, and a Ruby process's memory with a thread's descriptor at its start. */
#include "runtime/ruby/ruby_version.h"
#include "runtime/thread_values.h"
#include "walked.h"

static const uint16_t versions[] = {301, 302, 303, 304, 400};

enum {
	VECTOR = 0x10,
	BLOCK = 0x28,
	CONTEXT = 0x38,
	THREAD = 0x70,
	FRAMES = 0xb0,
	SCOPE = 0x140,
	METHOD = 0x150,
	DEFINITION = 0x178,
	CODE = 0x1a8,
	BODY = 0x1c0,
	LINES = 0x260,
	STRING = 0x278,
	CLASS = 0x2a0,
	END = 0x400 /* The reader fetches a window at a time. */
};

static bool run(struct cursor input)
{
	struct ruby_build build = {
		*ruby_release(versions[cursor_u8(&input) % ARRAY_LENGTH(versions)], 0)};
	AUTO_BUFFER struct buffer padded = {0};

	buffer_append(&padded, input.at, input.left);
	memset(buffer_extend(&padded, END), 0, END);
	return walk_input(RUNTIME_ruby, &build, sizeof(build), BASE, cursor_of(&padded));
}

static void add_version(uint8_t choice)
{
	const struct ruby_layout *at = ruby_release(versions[choice], 0);
	uint8_t seed[1 + CLASS + 0xa0] = {choice};
	uint8_t *bytes = seed + 1;

	put_word(bytes, TLS_VECTOR, BASE + VECTOR);
	put_word(bytes, VECTOR + 16, BASE + BLOCK);
	put_word(bytes, BLOCK, BASE + CONTEXT);
	put_word(bytes, CONTEXT, BASE + FRAMES);
	put_word(bytes, CONTEXT + 8, 2 * at->frame_size / 8);
	put_word(bytes, CONTEXT + 16, BASE + FRAMES);
	put_word(bytes, CONTEXT + at->context_thread, BASE + THREAD);
	put_word(bytes, THREAD + at->thread_context, BASE + CONTEXT);
	put_word(bytes, FRAMES, 16);
	put_word(bytes, FRAMES + at->frame_code, BASE + CODE);
	put_word(bytes, FRAMES + at->frame_environment, BASE + SCOPE);
	put_word(bytes, SCOPE - 16, BASE + METHOD);
	put_word(bytes, SCOPE, 0x22220023); /* A block that C has called. */
	put_word(bytes, METHOD, RUBY_METHOD_ENTRY);
	put_word(bytes, METHOD + at->method_definition, BASE + DEFINITION);
	put_word(bytes, METHOD + at->method_owner, BASE + CLASS);
	put_word(bytes, CODE, RUBY_CODE);
	put_word(bytes, CODE + at->code_body, BASE + BODY);
	put_word(bytes, BODY + at->body_size, 4);
	put_word(bytes, BODY + at->body_path, BASE + STRING);
	put_word(bytes, BODY + at->body_base_label, BASE + STRING);
	put_word(bytes, BODY + at->body_label, BASE + STRING);
	put_word(bytes, BODY + at->body_lines, BASE + LINES);
	put_word(bytes, BODY + at->body_line_count, 2);
	put_word(bytes, BODY + at->body_line_index, BASE + LINES + 16);
	put_word(bytes, LINES, 7);
	put_word(bytes, LINES + 16, 1 | 1 << 7 | 2 << 14);
	put_word(bytes, STRING, RUBY_STRING | RUBY_EMBEDDING_FLAG);
	put_word(bytes, STRING + 16, 4);
	put_word(bytes, STRING + 24, BASE + STRING + 32);
	put_word(bytes, STRING + 32, 0x6b726f77);
	put_word(bytes, CLASS, RUBY_CLASS);
	if (at->class_path)
		put_word(bytes, CLASS + at->class_path, BASE + STRING);
	add_seed(seed, sizeof(seed));
}

static void add_seeds(void)
{
	for (size_t choice = 0; choice < ARRAY_LENGTH(versions); choice++)
		add_version(choice);
}

FUZZ_TARGET(ruby, "ruby_owner", "ruby_name_frame")
