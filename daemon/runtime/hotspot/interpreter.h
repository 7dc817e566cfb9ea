/*
 * The JVM's interpreter is generated too: a codelet for each bytecode, and for each way into a
 * method. Its frames keep a frame pointer, except while they are being built or removed.
 */
#pragma once

#include "base/memory.h"
#include "model/unwind_rule.h"
#include "runtime/hotspot/layout.h"

struct codelets {
	uint64_t start, end;
	VECTOR(uint64_t) starts;
};

struct interpreter_rule {
	struct unwind_rule rule;
	bool has_frame; /* FP leads to a method and a bytecode. */
};

/* Leaves `codelets` empty until the JVM has generated them all. */
void codelets_read(struct vm_memory *vm, const struct hotspot_layout *layout,
                   struct codelets *codelets);

static inline bool codelets_hold(const struct codelets *codelets, uint64_t address)
{
	return address >= codelets->start && address < codelets->end;
}

struct interpreter_rule interpreter_rule_find(struct vm_memory *vm,
                                              const struct hotspot_layout *layout,
                                              const struct codelets *codelets, uint64_t resume);
