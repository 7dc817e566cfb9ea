/* The names in an assembly's metadata, as ECMA-335 lays that out, read from a process's memory. */
#pragma once

#include "runtime/vm_memory.h"

struct metadata_table {
	uint64_t start;
	uint32_t rows, row_size;
};

/* Zeros if it cannot be read. */
struct metadata {
	uint64_t strings;
	uint8_t string_size, type_size, method_size; /* Of an index. */
	struct metadata_table types, methods, nestings;
};

/* `image` is the PE file, either as it lies on disk or with its sections in their places. */
struct metadata metadata_read(struct vm_memory *vm, uint64_t image);
/* "App.Cart.Total", by the method's row. False if there is none. */
bool metadata_method_name(struct vm_memory *vm, const struct metadata *metadata, uint32_t row,
                          char *ret, size_t capacity);
