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
	ROLE_ENGINE, /* Built-in code of a runtime that also generates code. */
	ROLE_STUB, /* Like ROLE_ENGINE, but it sets up a frame only on some of its paths. */
	ROLE_EMBEDDED, /* Generated code in a stripped file: only the runtime's map knows it. */
	ROLE_INTERPRETER, /* An interpreter's loop. Interpreted frames replace its frame. */
	ROLE_INNER_LOOP, /* Runs interpreted frames for such a loop. Its frame is dropped. */
	ROLE_CALL, /* Only passes a call from one interpreter loop to the next. */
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
	bool is_interpreter; /* The interpreter's own code, which does not show what it runs. */
	enum gap_reason gap; /* From `describe_frame`: why it has no name. */
};

/* Where the function of a token can be read. */
struct token_source {
	struct process_memory memory;
	const struct interpreter_layout *layout;
	uint64_t bias; /* The load bias of the interpreter's file, from the snapshot. */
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
	const struct mapping *interpreter; /* The mapping of the interpreter's own code. */
	const struct interpreter_file *file;
};

/* Lists are shell patterns, separated by spaces. Any member but the name may be left out. */
struct runtime {
	const char *name; /* Of the language. */

	/* How it is recognised. That is enough to count the frames that are missing. */
	const char *files; /* A process that maps a file of such a base name runs it. */
	const char *loops; /* Native functions that run the program's own functions. */
	const char *own_loops; /* More loops, with names too common to count outside `files`. */
	const char *entries; /* Exported functions that lead to a loop, which may be stripped. */
	/*
	 * The gap reason for a stack that shows a loop or an entry, but no interpreted frames. With
	 * GAP_RUNTIME_UNSUPPORTED, any frame in `files` is enough.
	 */
	enum gap_reason gap;
	/* Gives the role of a native function by its name, and may correct its unwind rule. */
	enum code_role (*classify)(const char *function, struct unwind_rule *rule);
	const struct heap_function *heap_functions; /* In `files`: what `alloc` probes. */
	/*
	 * Substrings of function names, ended by NULL. Under these functions the garbage collector
	 * only moves objects, which does not count as allocation.
	 */
	const char *const *moving_functions;

	/* Interpreted frames. */
	const char *module; /* The module name of these frames, such as "[python]". */
	/* False if the file lacks the interpreter. Layout version 0 means unsupported. Blocks. */
	bool (*identify)(struct binary *binary, struct interpreter_file *file);
	bool repeats_loop; /* It may enter its loop again with no anchor to mark that. */
	int (*walk)(void); /* See walk.h. */
	/* Unwinds a JIT frame whose functions are in the snapshot. ROLE_PLAIN for other code. */
	enum code_role (*pass_compiled)(const struct compiled_frame *frame,
	                                struct unwind_rule *ret);
	/* For frames that lie on the native stack: see slots.h. No I/O. */
	void (*read_slots)(const struct slot_frame *frame, struct slot_tokens *ret);
	/* Appends all that `name_frame` needs of a token's function. False if a check fails. */
	bool (*summarise)(const struct token_source *source, const struct frame_token *token,
	                  struct buffer *summary);
	/* Depth 0 is the frame at `position`; each next depth, the frame it is inlined into. */
	bool (*name_frame)(struct cursor summary, int32_t position, unsigned depth,
	                   struct code_description *ret);

	/* Generated code. */
	const struct code_reader *reader; /* If it is NULL or refuses, JIT maps are used. */
	/* Its snapshots hold return addresses, not tokens: see collector/own_stack.h. */
	bool lists_returns;
	/* Improves on the plain description, if a JIT map's name has this runtime's spelling. */
	bool (*describe)(const struct generated_code *code, struct code_description *description);
	/* For a leaf with ROLE_STUB: its return address if it may have no frame, or else 0. */
	uint64_t (*frameless_return)(const struct user_state *state);
	/* Its JIT map is a dump of one moment, so it best fits the samples just before that. */
	bool rewrites_map;
	/* Its file holds generated code, which has no unwind data and is listed in its map. */
	bool embeds_code;
	/*
	 * Asks a process to write its JIT map. Blocks, and the caller may become that process's
	 * user. `seen_at` (CLOCK_MONOTONIC) is when the process was seen, to detect a reused pid.
	 * An error's message is printed after `process_name` and the pid. -ESRCH if it has ended.
	 */
	int (*ask_for_map)(uint32_t pid, int64_t seen_at, struct error *error);
	const char *process_name;

	/* What doctor advises. The bits are those of advice.h. */
	uint32_t (*advise)(const struct launch *launch, bool has_map);
	uint32_t version_advice, sampler_advice; /* For an unsupported version; for lack of BPF. */
	uint32_t fallback_advice; /* Bits of `advise` that apply only if its frames are not read. */
	const char *frames_fix; /* How to see the program's functions all the same. */
	const char *map_fix; /* How to get a perf map. Set this or `reader` if it generates code. */
	const char *frame_pointer_fix;
};

#define DECLARE_RUNTIME(name) extern const struct runtime name##_runtime;
RUNTIMES(DECLARE_RUNTIME, DECLARE_RUNTIME)

/* Indexed by runtime number. The entry for RUNTIME_NONE is all zeros. */
extern const struct runtime *const runtimes[RUNTIME_COUNT];

heap_function_lister runtime_heap_functions;

/* Each of these asks every runtime in turn. */
void runtime_describe(const struct generated_code *code, struct code_description *ret);
uint64_t runtime_frameless_return(const struct user_state *state);
