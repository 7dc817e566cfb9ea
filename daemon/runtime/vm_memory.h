/*
 * Reads a runtime's structures field by field, through a small cache. A miss fetches a whole window
 * of bytes, since the system call costs more than the copying. As with a cursor, a read that fails
 * gives zeros and sets a sticky flag.
 */
#pragma once

#include "runtime/memory.h"

#define VM_WINDOWS 8
#define VM_WINDOW_SIZE 1024

/* Meant to last for one lookup, so that its cache never goes stale. Only `source` has to be set. */
struct vm_memory {
	struct process_memory source;
	bool failed;
	uint64_t fetches;
	uint64_t fetch_limit; /* Reads fail once `fetches` reaches this, unless it is 0. */
	struct vm_window {
		uint64_t start;
		size_t size;
		uint8_t bytes[VM_WINDOW_SIZE];
	} windows[VM_WINDOWS];
};

/* Drops the windows, and clears `failed`. */
void vm_refresh(struct vm_memory *vm);
void vm_read(struct vm_memory *vm, uint64_t address, void *ret, size_t size);
/* A NUL-ended string, cut to fit. */
void vm_text(struct vm_memory *vm, uint64_t address, char *ret, size_t capacity);

#define DEFINE_VM_READER(name, type)                                    \
	static inline type name(struct vm_memory *vm, uint64_t address) \
	{                                                               \
		type value;                                             \
		vm_read(vm, address, &value, sizeof(value));            \
		return value;                                           \
	}
DEFINE_VM_READER(vm_u8, uint8_t)
DEFINE_VM_READER(vm_u16, uint16_t)
DEFINE_VM_READER(vm_u32, uint32_t)
DEFINE_VM_READER(vm_u64, uint64_t)
