/*
 * Follows one perf map or jitdump file as it grows or is rewritten. It keeps where each record is,
 * and reads a name when that is asked for, so a large file takes little memory.
 */
#pragma once

#include "base/intern.h"
#include "runtime/jit/code_index.h"
#include "runtime/jit/growth.h"
#include "runtime/jit/jit_format.h"
#include "runtime/runtime.h"

struct jit_file {
	const struct jit_format *format;
	int fd; /* -1 while there is none. */
	struct growth_watch *watch;
	struct code_index index;
	struct intern names;
	uint32_t last_serial;
	uint32_t changes; /* Rises whenever the file is found changed. */

	uint64_t consumed; /* Where the next record starts. */
	bool is_mid_line;
	uint64_t fingerprint; /* Of what has been consumed, to tell a rewrite from an addition. */
	uint64_t size;
	int64_t modified; /* By the wall clock. */
	int64_t checked_at; /* What has not been consumed was written after this. */
};

void jit_file_init(struct jit_file *file, const struct jit_format *format, int64_t since);
void jit_file_deinit(struct jit_file *file);
size_t jit_file_memory(const struct jit_file *file);
/* Gives back the memory. The next update reads the file again. */
void jit_file_forget(struct jit_file *file);

/* The code of a range whose name has been read. `ret` lasts until the file is next used. */
void jit_file_code(const struct jit_file *file, const struct code_range *range, uint64_t address,
                   struct generated_code *ret);

/* These may block. */
void jit_file_adopt(struct jit_file *file, int fd); /* Takes `fd`, in place of the old one. */
void jit_file_update(struct jit_file *file);
/* Passes over all that the file holds now, unless that is later rewritten. */
void jit_file_skip(struct jit_file *file);
/* False if the record is no longer there. */
bool jit_file_read_name(struct jit_file *file, struct code_range *range);
