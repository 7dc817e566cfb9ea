/* An input is a Perl process's memory, with the variables of a build without threads at its start.
 */
#include "runtime/perl/perl_layout.h"
#include "walked.h"

static const struct perl_layout releases[] = {
#include "runtime/perl/perl_releases.h"
};

enum {
	STACK = 0x10,
	CONTEXT = 0x40,
	STATEMENT = 0xb0,
	SUB = 0xf0,
	SUB_BODY = 0x110,
	PACKAGE = 0x180,
	PACKAGE_BODY = 0x1a0,
	KEY = 0x1f0,
	END = 0x200
};

static bool run(struct cursor input)
{
	struct perl_build build = {releases[cursor_u8(&input) % ARRAY_LENGTH(releases)], 0, 0, 8};

	build.at.is_threaded = false;
	return walk_input(RUNTIME_perl, &build, sizeof(build), 0, input);
}

static void add_seeds(void)
{
	for (const struct perl_layout *at = releases; at < releases + ARRAY_LENGTH(releases);
	     at += 2) {
		uint8_t seed[1 + END] = {at - releases};
		uint8_t *bytes = seed + 1;
		put_word(bytes, 0, BASE + STATEMENT);
		put_word(bytes, 8, BASE + STACK);
		put_word(bytes, STACK + at->stack_contexts, BASE + CONTEXT);
		put_word(bytes, CONTEXT, at->sub_context);
		put_word(bytes, CONTEXT + at->context_sub, BASE + SUB);
		put_word(bytes, STATEMENT + at->statement_line, 7);
		put_word(bytes, SUB, BASE + SUB_BODY);
		put_word(bytes, SUB + 8, (uint64_t)at->sub_type << 32);
		put_word(bytes, SUB_BODY + at->sub_package, BASE + PACKAGE);
		put_word(bytes, SUB_BODY + at->sub_glob, BASE + KEY);
		put_word(bytes, SUB_BODY + at->sub_file, BASE + KEY + 8);
		put_word(bytes, SUB_BODY + at->sub_flags, at->named_flag | UINT64_C(1) << 32);
		put_word(bytes, PACKAGE, BASE + PACKAGE_BODY);
		put_word(bytes, PACKAGE + 8, UINT64_C(0x02000000) << 32);
		put_word(bytes, PACKAGE + 16, BASE + PACKAGE_BODY + 24);
		put_word(bytes, PACKAGE_BODY + 32, BASE + KEY);
		put_word(bytes, KEY, UINT64_C(4) << 32);
		put_word(bytes, KEY + 8, 0x6b726f77);
		add_seed(seed, sizeof(seed));
	}
}

FUZZ_TARGET(perl, "located_summarise", "describe_function")
