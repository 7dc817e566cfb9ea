/* The headers of an assembly's file, read from a process's memory. */
#pragma once

#include "runtime/vm_memory.h"

#define METADATA_SIGNATURE 0x424a5342

enum pe_debug_type {
	PE_CODE_VIEW = 2,
	PE_EMBEDDED_PDB = 17
};

struct pe_file {
	struct vm_memory *vm;
	uint64_t start, header;
	bool is_as_on_disk;
};

struct pe_data {
	uint64_t start;
	uint32_t size;
};

/* The file may lie at `image` either as it does on disk or with its sections in their places. */
struct pe_file pe_file_at(struct vm_memory *vm, uint64_t image);
/* These give 0 if there is none. */
uint64_t pe_metadata_root(const struct pe_file *file);
struct pe_data pe_debug_data(const struct pe_file *file, enum pe_debug_type type);
/* A section of a ReadyToRun file's precompiled part. */
uint64_t pe_precompiled_section(const struct pe_file *file, uint32_t type);
