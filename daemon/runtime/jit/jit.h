/* The names of one process's generated code. One thread at a time may use it. */
#pragma once

#include "process/process.h"
#include "process/roots.h"
#include "runtime/runtime.h"

struct jit;

struct jit *jit_create(void);
void jit_destroy(struct jit *jit); /* May block. */
size_t jit_memory(const struct jit *jit);
void jit_forget(struct jit *jit); /* Gives back its memory, until the next update. */

/* What an update needs to know of the process, taken while its tables hold still. */
struct jit_inputs {
	struct lineage lineage;
	int64_t born;
	bool is_gone;
	uint8_t language; /* One that generates code, or 0. */
	struct mapping jitdump; /* Its file is NULL if there is none. */
};

struct jit_inputs jit_gather_inputs(const struct processes *table, const struct process *process,
                                    uint32_t tid);
/* Finds the process's files, and reads what is new in them. May block. */
void jit_update(struct jit *jit, struct roots *roots, const struct jit_inputs *inputs);

struct jit_status {
	int64_t updated_at;
	uint32_t changes; /* Rises whenever a file is found changed. */
	uint32_t advice;
	enum gap_reason gap; /* Why an address that is not found has no name. */
	bool has_snapshots;
	uint64_t mounts[2]; /* Of the folder and the jitdump that it holds open. */
};

const struct jit_status *jit_status(const struct jit *jit);

/* A number, below 2^29, for the code that lay at the address at that time; 0 if none is known. */
uint32_t jit_find(const struct jit *jit, struct proc_addr at, int64_t time);
/* False if none is known, or if its name has yet to be read. */
bool jit_describe(const struct jit *jit, struct proc_addr at, int64_t time,
                  struct code_description *ret);
/* May block. Afterwards, jit_describe succeeds for this address unless jit_find gives 0. */
void jit_read_name(struct jit *jit, struct proc_addr at, int64_t time);
