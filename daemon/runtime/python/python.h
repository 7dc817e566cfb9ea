/* Makes sense of the Python frames that the BPF programs send. */
#pragma once

#include "base/cursor.h"
#include "model/raw_sample.h"
#include "runtime/runtime.h"
#include "sample/bpf/python_shared.h"

/* The minor version of the CPython 3 in this file, if its frames can be read; else 0. Blocks. */
uint8_t python_version_of(struct binary *binary);

struct python_frames {
	struct python_stack head;
	const struct python_entry *entries;
	struct cursor excerpts;
};

/* False if the sample has none. */
bool python_frames_of(const struct raw_sample *sample, struct python_frames *ret);

/*
 * Replaces `summary` with all that has to be known of an entry's code object; false if that cannot
 * be had. It comes from the excerpts, and unless `pid` is 0 from that process too, which may block.
 */
bool python_summarise(const struct python_frames *frames, const struct python_entry *entry,
                      uint32_t pid, struct buffer *summary);

/* Fills in the name and the file. False for code that is only the interpreter's own plumbing. */
bool python_describe(struct cursor summary, struct code_description *ret);
uint32_t python_line(struct cursor summary, int32_t instruction); /* 0 if it has none. */
