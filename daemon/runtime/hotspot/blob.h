/*
 * A blob is one piece of a JVM's code cache: a stub, or an nmethod, which is a compiled method with
 * tables that lead from a place in its code to the methods that were inlined there.
 */
#pragma once

#include "runtime/hotspot/layout.h"

#define MOST_CODE_HEAPS 4

struct code_heaps {
	struct code_heap {
		uint64_t start, limit, segment_map;
		unsigned segment_shift;
	} items[MOST_CODE_HEAPS];
	size_t count;
};

/* Blobs are freed and their addresses reused. No two nmethods have the same identity. */
struct blob_identity {
	uint64_t name;
	uint32_t size;
	uint32_t compile_id; /* 0 for a stub. */
};

struct blob {
	uint64_t start, code, code_end;
	struct blob_identity identity;
	int32_t frame_size; /* In bytes, with the return address. 0 if it has no fixed frame. */
	bool has_oop_maps; /* If so, the JVM itself unwinds it by `frame_size`. */

	/* These are for an nmethod. */
	uint64_t method; /* 0 once it is dead. */
	uint64_t stubs; /* The end of its own code. */
	uint64_t pcs, scopes, metadata;
	uint32_t pc_count; /* 0 for the wrapper of a native method. */
	/* A deoptimised frame returns to a handler; its original address is in a stack slot. */
	uint64_t deopt_handlers[2];
	int32_t original_pc_slot;
};

/* An entry of an nmethod's table, for a return address or a safepoint poll. */
struct pc_entry {
	uint64_t address;
	uint32_t scope; /* 0 if it has none. */
};

struct scope {
	uint64_t method;
	int32_t bytecode_index;
	uint32_t caller; /* The scope that it is inlined into, or 0. */
};

void code_heaps_read(struct vm_memory *vm, const struct hotspot_layout *layout,
                     struct code_heaps *ret);
/* NULL for an address outside the code cache. */
const struct code_heap *code_heap_at(const struct code_heaps *heaps, uint64_t address);

/* False if no code lies there. */
bool blob_find(struct vm_memory *vm, const struct hotspot_layout *layout,
               const struct code_heap *heap, uint64_t address, struct blob *ret);
/* Whether a blob that was found earlier is still there. */
bool blob_remains(struct vm_memory *vm, const struct hotspot_layout *layout, uint64_t start,
                  struct blob_identity identity);

/* The first entry at or after `address`. Past the last, its address is UINT64_MAX. */
struct pc_entry blob_next_pc(struct vm_memory *vm, const struct hotspot_layout *layout,
                             const struct blob *blob, uint64_t address);
/* The address of the last entry before `address`, or else of the first instruction. */
uint64_t blob_previous_pc(struct vm_memory *vm, const struct hotspot_layout *layout,
                          const struct blob *blob, uint64_t address);
struct scope blob_scope(struct vm_memory *vm, const struct hotspot_layout *layout,
                        const struct blob *blob, uint32_t scope);
