/*
 * A gap reason says why a stack is truncated, a frame is unnamed or missing, or a sample is lost. A
 * frame carries its gap reason, so counters, metrics and doctor's advice are all views of the
 * samples. The numbers are stored in profiles: add new ones, and never reuse or change one.
 */
#pragma once

enum gap_class {
	GAP_CLASS_NONE,
	GAP_CLASS_CUT, /* on a [truncated] frame */
	GAP_CLASS_UNNAMED, /* on the frame that has no name */
	GAP_CLASS_LOST, /* on a [lost] or [over budget] frame */
	GAP_CLASS_NO_USER_STACK, /* on an [exec] or [exit] frame */
	GAP_CLASS_MISSING, /* on a marker such as [Perl frames missing] */
};

/* clang-format off */
#define GAP_REASONS(X) \
	X(NONE, 0, NONE, "none") \
	X(CUT_UNSTATED, 1, CUT, "unstated") \
	X(NO_UNWIND_RULES, 2, CUT, "no_unwind_rules") \
	X(UNSUPPORTED_RULE, 3, CUT, "unsupported_rule") \
	X(STACK_NOT_COPIED, 4, CUT, "stack_not_copied") \
	X(TOO_MANY_FRAMES, 5, CUT, "too_many_frames") \
	X(BAD_FRAME, 6, CUT, "bad_frame") \
	X(RETURN_UNMAPPED, 7, CUT, "return_unmapped") \
	X(RULES_UNREADABLE, 8, CUT, "file_unreadable") \
	X(RULES_LATE, 9, CUT, "file_too_slow") \
	X(JIT_NO_FRAME_POINTER, 10, CUT, "jit_no_frame_pointer") \
	X(FOREIGN_ABI, 11, CUT, "foreign_abi") \
	X(INTERPRETER_CHAIN, 12, CUT, "interpreter_chain") \
	X(RULES_GONE, 14, CUT, "jit_code_gone") \
	X(RECORD_TOO_SHORT, 15, CUT, "runtime_record_too_short") \
	X(UNNAMED_UNSTATED, 32, UNNAMED, "unstated") \
	X(NO_SYMBOL, 33, UNNAMED, "no_symbol") \
	X(NO_MAPPING, 34, UNNAMED, "no_mapping") \
	X(FILE_UNREADABLE, 35, UNNAMED, "file_unreadable") \
	X(FILE_CHANGED, 36, UNNAMED, "file_changed") \
	X(FILE_CORRUPT, 37, UNNAMED, "file_corrupt") \
	X(NAME_LATE, 38, UNNAMED, "file_too_slow") \
	X(DEBUG_FILE_MISMATCH, 39, UNNAMED, "debug_file_mismatch") \
	X(KERNEL_HIDDEN, 40, UNNAMED, "kernel_symbols_hidden") \
	X(JIT_NO_MAP, 41, UNNAMED, "jit_no_map") \
	X(JIT_NOT_IN_MAP, 42, UNNAMED, "jit_not_in_map") \
	X(JIT_MAP_STALE, 43, UNNAMED, "jit_map_stale") \
	X(JIT_MAP_WRONG_OWNER, 44, UNNAMED, "jit_map_wrong_owner") \
	X(JIT_MAP_NOT_A_FILE, 45, UNNAMED, "jit_map_not_a_file") \
	X(CODE_GONE, 46, UNNAMED, "interpreted_code_gone") \
	X(JIT_CODE_GONE, 48, UNNAMED, "jit_code_gone") \
	X(LOST_UNSTATED, 64, LOST, "unstated") \
	X(RING_FULL, 65, LOST, "ring_full") \
	X(OVER_BUDGET, 66, LOST, "over_budget") \
	X(IN_EXEC, 96, NO_USER_STACK, "exec") \
	X(IN_EXIT, 97, NO_USER_STACK, "exit") \
	X(RUNTIME_UNSTATED, 112, MISSING, "unstated") \
	X(RUNTIME_UNSUPPORTED, 113, MISSING, "runtime_unsupported") \
	X(RUNTIME_VERSION, 114, MISSING, "runtime_version") \
	X(RUNTIME_SAMPLER, 115, MISSING, "runtime_needs_bpf") \
	X(RUNTIME_OPTION, 116, MISSING, "runtime_option") \
	X(RUNTIME_UNREAD, 117, MISSING, "runtime_not_read") \
	X(JIT_INTERPRETER, 118, MISSING, "not_compiled") \
	X(FRAMES_IN_HEAP, 121, MISSING, "frames_in_heap") \
	X(RUNTIME_REFUSED, 119, MISSING, "runtime_bpf_refused")
/* clang-format on */

enum gap_reason {
#define X(id, number, class, name) GAP_##id = number,
	GAP_REASONS(X)
#undef X
	GAP_LIMIT = 128,
};

/* GAP_CLASS_NONE and NULL for a number that is not in the list. */
enum gap_class gap_class(enum gap_reason gap);
const char *gap_name(enum gap_reason gap);
/* The frame that stands for a gap reason, such as "[truncated]". */
const char *gap_marker(enum gap_reason gap);

#define MISSING_FRAMES_ENDING " frames missing]"

struct marker_name {
	char text[48];
};

struct marker_name missing_frames_marker(const char *language);
