/* What the BPF programs and the collector both know of CPython. This compiles on either side. */
#pragma once

#include "sample/bpf/shared.h"

#define OLDEST_PYTHON 11 /* Minor versions of Python 3. */
#define NEWEST_PYTHON 14

/* Where the versions differ, in bytes, for 64-bit builds with the GIL. */
struct python_layout {
	__u8 thread_id; /* In the thread state. The kernel's id for the thread follows it. */
	__u8 c_frame; /* In the thread state; 0 if that points at its current frame itself. */
	__u8 current_frame;
	__u8 frame_code, frame_previous;
	__u8 frame_marker; /* `is_entry` in 3.11, and `owner` from then on. */
	__u8 code_first_line, code_instructions;
	__u8 ascii_text, other_text; /* In a compact string. */
};

SHARED_FUNCTION struct python_layout python_layout_of(__u32 version)
{
	switch (version) {
	case 11:
		return (struct python_layout){152, 56, 8, 32, 48, 68, 72, 184, 48, 72};
	case 12:
		return (struct python_layout){136, 56, 0, 0, 8, 70, 68, 192, 40, 56};
	case 13:
		return (struct python_layout){152, 0, 72, 0, 8, 70, 68, 200, 40, 56};
	default:
		return (struct python_layout){152, 0, 72, 0, 8, 74, 68, 208, 40, 56};
	}
}

/* The start of a code object, as far as every version has it alike. */
struct python_code_head {
	__u64 references, type, instruction_count;
	__u64 before_counts[5];
	__u64 counts[4]; /* With the first line, and from 3.12 a serial number. They never change.
	                  */
	__u64 before_file[2];
	__u64 file, name, qualified_name, line_table;
};

/* The start of a string or of bytes. */
struct python_text_head {
	__u64 references, type, length, hash;
};

/* In a string, a byte of flags follows that. */
#define PYTHON_TEXT_STATE 32

SHARED_FUNCTION __u8 python_text_width(__u8 state)
{
	return state >> 2 & 7;
}

/* A freed code object's address is soon another's, so this goes with it. */
SHARED_FUNCTION __u32 python_fingerprint(const struct python_code_head *code,
                                         const struct python_text_head *name)
{
	__u64 hash = mix(mix(code->file, code->qualified_name), code->line_table);

	for (int i = 0; i < 4; i++)
		hash = mix(hash, code->counts[i]);
	return mix(mix(hash, name->length), name->hash);
}
