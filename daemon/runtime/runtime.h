/*
 * A runtime is an interpreter or a JIT compiler, whose frames an ELF file alone cannot name. Each
 * is a struct runtime in a folder of its own, and a line in ember/runtime_table.h. Interpreted
 * frames travel as tokens, and generated code is found in a code map; see docs/runtimes.md.
 */
#pragma once

#include "base/error.h"
#include "binary/binary.h"
#include "model/interpreter_file.h"
#include "model/uprobe.h"
#include "runtime/launch.h"
#include "runtime/memory.h"
#include "sample/bpf/snapshot_shared.h"
#include "unwind/unwind.h"

struct code_map;
struct code_reader;
struct mapping;
struct memo;
struct slot_frame;
struct slot_tokens;

enum code_role {
	ROLE_PLAIN,
	ROLE_ENGINE, /* Built into a runtime that also generates code. */
	ROLE_STUB, /* Like that, and it sets up a frame only on some of its paths. */
	ROLE_EMBEDDED, /* Generated code in a stripped file: only the runtime's map knows it. */
	ROLE_INTERPRETER, /* A loop that runs interpreted frames, which take its place. */
	ROLE_INNER_LOOP, /* It runs them for such a loop, and so gives way as well. */
	ROLE_CALL, /* Between two loops, it only takes one interpreted frame to the next. */
	ROLE_TRAMPOLINE, /* It only gives a name to the interpreter's loop that it calls. */
};

/* A piece of generated code as a JIT map announced it, and a place in it. */
struct generated_code {
	const char *name;
	uint64_t size, offset;
};

struct code_description {
	char name[EMBER_MAX_NAME + 2];
	char file[PATH_MAX]; /* Empty if unknown. */
	uint32_t line; /* 0 if unknown. */
	/* These are for generated code only. */
	struct unwind_rule rule;
	enum code_role role;
	bool is_interpreter; /* It runs the program's functions, and does not tell which. */
	enum gap_reason gap; /* From `describe_frame`: why it has no name. */
};

/* Where the function of a token can be read. */
struct token_source {
	struct process_memory memory;
	const struct interpreter_layout *layout;
	uint64_t bias; /* As in its snapshot. */
	struct code_map *map; /* The process's, if the runtime's own reader has attached to it. */
	const uint64_t
		*evidence; /* From `read_slots`, or one word from TOKEN_EVIDENCE. May be NULL. */
	/* These are for a token from `read_slots`. */
	struct memo *memo;
	size_t *bytes_left; /* What may still be read for all of the sample's tokens. */
	bool *is_uncacheable; /* Set it if another sample's equal token may mean something else. */
};

/* A frame of generated code, in a process whose snapshots tell what that code runs. */
struct compiled_frame {
	const struct user_state *state;
	const struct walk_frame *frame;
	const struct mapping *mapping;
	const struct mapping *interpreter; /* The code of that. */
	const struct interpreter_file *file;
};

/* Lists are shell patterns, separated by spaces. Any member but the name may be left out. */
struct runtime {
	const char *name; /* Of the language. */

	/* How it is recognised. That is enough to count the frames that are missing. */
	const char *files; /* A process that maps a file of such a base name runs it. */
	const char *loops; /* Native functions that run the program's own functions. */
	const char *own_loops; /* Those whose names are too common to count outside `files`. */
	const char *entries; /* Exported functions that lead to a loop, which may be stripped. */
	/* Why such a frame is not one of the program's. If it is unsupported, all of `files`
	 * counts. */
	enum gap_reason gap;
	/* Knows more of its functions than `loops` by name, and may correct their unwind rule. */
	enum code_role (*classify)(const char *function, struct unwind_rule *rule);
	const struct heap_function *heap_functions; /* In `files`: what `alloc` probes. */
	/* Parts of names, up to NULL. Under these its garbage collector only moves objects, which
	 * is no allocation. */
	const char *const *moving_functions;

	/* Interpreted frames. */
	const char *module; /* Theirs, in brackets. */
	/* False if the file does not hold its interpreter. A version of 0 refuses it. Blocks. */
	bool (*identify)(struct binary *binary, struct interpreter_file *file);
	bool repeats_loop; /* Its frames may go on in a further loop, and no anchor says so. */
	int (*walk)(void); /* See walk.h. */
	/* How to pass a frame whose functions the walk has found. ROLE_PLAIN for any other code. */
	enum code_role (*pass_compiled)(const struct compiled_frame *frame,
	                                struct unwind_rule *ret);
	/* For frames that lie on the native stack: see slots.h. No I/O. */
	void (*read_slots)(const struct slot_frame *frame, struct slot_tokens *ret);
	/* Appends all that `name_frame` needs of a token's function. False if a check fails. */
	bool (*summarise)(const struct token_source *source, const struct frame_token *token,
	                  struct buffer *summary);
	/* The frame at a position, and at each greater depth the one that it is inlined into. */
	bool (*name_frame)(struct cursor summary, int32_t position, unsigned depth,
	                   struct code_description *ret);

	/* Generated code. */
	const struct code_reader *reader; /* Without it, or where it refuses, JIT maps serve. */
	bool lists_returns; /* Its snapshots do, in place of tokens: see collector/own_stack.h. */
	/* Improves on the plain description, if a JIT map's name has this runtime's spelling. */
	bool (*describe)(const struct generated_code *code, struct code_description *description);
	/* For a leaf with ROLE_STUB: its return address if it may have no frame, or else 0. */
	uint64_t (*frameless_return)(const struct user_state *state);
	/* Its JIT map lists the code of one moment, so it is truest for the samples just before. */
	bool rewrites_map;
	/* Its file holds generated code, which has no unwind data and is listed in its map. */
	bool embeds_code;
	/*
	 * Has a process write its JIT map. Blocks, and the caller may become that process's user.
	 * `seen_at` (CLOCK_MONOTONIC) is a time at which the pid was the process that is meant. The
	 * message of a failure follows `process_name` and the pid. -ESRCH if it has ended.
	 */
	int (*ask_for_map)(uint32_t pid, int64_t seen_at, struct error *error);
	const char *process_name;

	/* What doctor advises. The bits are those of advice.h. */
	uint32_t (*advise)(const struct launch *launch, bool has_map);
	uint32_t version_advice, sampler_advice; /* If it is refused, and if it needs BPF. */
	uint32_t fallback_advice; /* Those of `advise` that hold only if it is refused. */
	const char *frames_fix; /* How to see the program's functions all the same. */
	const char *map_fix; /* How to get a perf map. Set this or `reader` if it generates code. */
	const char *frame_pointer_fix;
};

#define DECLARE_RUNTIME(name) extern const struct runtime name##_runtime;
RUNTIMES(DECLARE_RUNTIME, DECLARE_RUNTIME)

/* By number. That of RUNTIME_NONE has no members. */
extern const struct runtime *const runtimes[RUNTIME_COUNT];

heap_function_lister runtime_heap_functions;

/* Each of these asks every runtime in turn. */
void runtime_describe(const struct generated_code *code, struct code_description *ret);
uint64_t runtime_frameless_return(const struct user_state *state);
