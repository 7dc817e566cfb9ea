/*
 * Where Go's runtime keeps what Ember reads. Every program carries descriptions of the runtime's
 * own types, with the names and offsets of their fields, so no table of releases is needed.
 */
#pragma once

#include "binary/code/references.h"
#include "binary/go/go_table.h"

/* Each is 0 if the program lacks it. */
struct go_runtime {
	uint16_t release; /* 22 for Go 1.22. */
	int32_t goroutine_local; /* Offset of the thread-local `g` from the thread pointer. */
	struct elf_addr total_alloc; /* The count of all bytes that the heap has given out. */
	struct {
		uint16_t m, sched, syscallsp, syscallpc, atomicstatus, goid, waitreason, startpc,
			labels;
	} g;
	struct {
		uint16_t pc, lr, bp;
	} gobuf;
	struct {
		uint16_t curg;
	} m;
	struct {
		uint16_t alloc;
	} mcache;
	struct {
		uint16_t allocCount, allocCountBeforeCache, elemsize;
	} mspan;
};

/* False unless the file is a 64-bit Go program for this machine. */
bool go_runtime_find(const struct elf_file *file, const struct go_table *table,
                     struct go_runtime *ret);
/* The address past a function's stack check, which may restart the function. 0 if `entry` is 0. */
struct elf_addr go_body(const struct elf_file *file, struct elf_addr entry);
struct references go_references(const struct elf_file *file, const struct go_table *table,
                                const char *function);
