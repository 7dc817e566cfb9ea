/*
 * A runtime is an interpreter or a JIT compiler, whose frames an ELF file alone cannot name. To add
 * one, write a file that defines a struct runtime, and name it in languages.c. One that only writes
 * a plain perf map needs none.
 */
#pragma once

#include "binary/binary.h"
#include "model/advice.h"
#include "model/unwind_rule.h"
#include "runtime/launch.h"

enum code_role {
	ROLE_PLAIN,
	ROLE_ENGINE, /* Built into a runtime that also generates code. */
	ROLE_STUB, /* Like that, and it sets up a frame only on some of its paths. */
	ROLE_EMBEDDED, /* Generated code in a stripped file: only the runtime's map knows it. */
	ROLE_INTERPRETER, /* A loop that runs interpreted frames, which take its place. */
	ROLE_TRAMPOLINE, /* It only gives a name to the interpreter's loop that it calls. */
};

/* A piece of generated code as its runtime announced it, and a place in it. */
struct generated_code {
	const char *name;
	uint64_t size, offset;
};

struct code_description {
	char name[EMBER_MAX_NAME + 2];
	char file[PATH_MAX]; /* Empty if unknown. */
	struct unwind_rule rule;
	enum code_role role;
	bool is_interpreter; /* It runs the program's functions, and does not tell which. */
};

/* Any member may be left out. */
struct runtime {
	/* Bits of enum advice. */
	uint32_t (*advise)(const struct launch *launch, bool has_map);
	/* Improves on the plain description, if the name has this runtime's spelling. */
	bool (*describe)(const struct generated_code *code, struct code_description *description);
	/* Knows its own functions in an ELF file by name, and may mend their unwind rule. */
	enum code_role (*classify)(const char *function, struct unwind_rule *rule);
	/* For a leaf with ROLE_STUB: its return address if it may have no frame, or else 0. */
	uint64_t (*frameless_return)(const struct user_state *state);
	/* Its map lists the code of one moment, so it is truest for the samples just before it. */
	bool writes_snapshots;
	/* Its file holds generated code, which has no unwind data and is listed in its map. */
	bool embeds_code;
};

extern const struct runtime erlang_runtime, hotspot_runtime, node_runtime, python_runtime;

void runtime_describe(const struct generated_code *code, struct code_description *ret);
enum code_role runtime_classify(const char *function, struct unwind_rule *rule);
enum code_role runtime_classify_unnamed(const char *path, const struct unwind_rule *rule);
uint64_t runtime_frameless_return(const struct user_state *state);
