/* The names in an assembly's metadata, as ECMA-335 lays that out, read from a process's memory. */
#pragma once

#include "runtime/vm_memory.h"

struct metadata_table {
	uint64_t start;
	uint32_t rows, row_size;
};

/* Zeros if it cannot be read. */
struct metadata {
	uint64_t strings, blobs;
	uint8_t string_size, blob_size, type_size, method_size; /* Bytes in each kind of index. */
	struct metadata_table types, methods, nestings;
	struct metadata_table documents, method_lines; /* These are in a PDB. */
	uint8_t symbols_id[16]; /* The same in an assembly and in its PDB. */
};

/* `image` is the PE file, either as it lies on disk or with its sections in their places. */
struct metadata metadata_read(struct vm_memory *vm, uint64_t image);
/* Of metadata that stands alone, as in a PDB. */
struct metadata metadata_read_root(struct vm_memory *vm, uint64_t root);
/* Rows count from 1. */
uint32_t metadata_cell(struct vm_memory *vm, struct metadata_table table, uint32_t row,
                       unsigned offset, unsigned size);
/* "App.Cart.Total", by the method's row. False if there is none. */
bool metadata_method_name(struct vm_memory *vm, const struct metadata *metadata, uint32_t row,
                          char *ret, size_t capacity);
