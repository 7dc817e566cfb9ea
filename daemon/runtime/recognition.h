/* Which runtime a file, a function or a frame belongs to. */
#pragma once

#include "runtime/runtime.h"

uint8_t runtime_owning(const char *path);

struct runtime_code {
	uint8_t runtime;
	uint8_t role; /* enum code_role */
};

/* For a function in an ELF file. It may mend the rule. */
struct runtime_code runtime_classify(const char *function, struct unwind_rule *rule);
struct runtime_code runtime_classify_unnamed(const char *path, const struct unwind_rule *rule);

/* What a frame says about the stack that it is in. A later one is surer. */
enum runtime_sign {
	SIGN_NONE,
	SIGN_FILE,
	SIGN_ENTRY,
	SIGN_LOOP,
};

struct runtime_frame {
	uint8_t runtime : 6;
	uint8_t sign : 2;
};

struct runtime_frame runtime_of_frame(const char *function, const char *path);
