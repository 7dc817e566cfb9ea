/*
 * What has been read from one JVM. A sample is read up to a second after it was taken, and by then
 * its code may have been freed or its class unloaded. So each cached item is valid for a period.
 * That starts when the item was first seen, or when the JVM last reused such memory, and ends when
 * the item was last checked.
 */
#pragma once

#include "runtime/code_map.h"
#include "runtime/hotspot/blob.h"
#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/metadata.h"
#include "runtime/hotspot/threads.h"

#define ID_MARKS 3

struct known_blob {
	uint64_t start;
	struct blob_identity identity; /* Zeroed once it is gone. */
	int64_t since, checked_at, used_at;
	uint32_t generation; /* Rises when another blob takes its address. */
};

/* A method, or a class. One that has been unloaded may look whole until its memory is reused. */
struct known_name {
	struct java_bytecodes bytecodes;
	int64_t since, checked_at;
	int64_t alive_at; /* The time of the sample that it was checked for. */
	uint32_t name; /* In `names`; 0 if nothing valid lies there. */
};

/* Classes are unloaded only with their loader, so checking one class covers all the loader's. */
struct known_loader {
	uint64_t first_class, first_hash;
	int64_t since, alive_at;
};

enum pc_kind {
	PC_GONE,
	PC_FIXED, /* In code that is never freed. */
	PC_INTERPRETED,
	PC_IN_BLOB,
	PC_DEOPTIMISED,
};

/* An address in generated code. */
struct known_pc {
	int64_t time; /* Since when its names hold; or for PC_GONE, when it was read. */
	uint32_t chain, rule;
	uint32_t blob, generation;
	int32_t original_pc_slot;
	enum pc_kind kind;
};

struct bytecode_key {
	uint64_t bytecodes;
	uint32_t name, index;
};

/* A chain is an array of these, innermost frame first. If `name` is 0, `line` is a gap reason. */
struct chain_link {
	uint32_t name, line;
};

struct jvm_cache {
	RECORDS(struct known_pc) pcs;
	RECORDS(struct known_blob) blobs;
	RECORDS(struct known_name) methods, classes;
	RECORDS(struct known_loader) loaders;
	RECORDS(uint32_t) bytecodes; /* Chain ids, by struct bytecode_key. */
	struct intern names; /* Each is a name and a file, with a NUL after both. */
	struct intern chains, rules;
};

struct jvm {
	struct code_map map;
	struct hotspot_layout layout;
	struct vm_memory vm;
	int64_t now; /* When this lookup began. */
	int64_t sampled_at; /* The time of its sample. */
	bool has_ended;

	struct code_heaps heaps;
	struct codelets codelets;
	uint64_t call_stub_return;
	struct jvm_cache cache;
	struct java_threads threads;

	struct {
		/* The address of the unloaded classes counter; 0 with -XX:-UsePerfData. */
		uint64_t counter;
		uint64_t count;
		bool is_sought;
		int64_t noticed_at; /* The last unloading was before this. */
		/* A name last seen alive before this must be checked again. */
		int64_t suspected_at;
	} unloading;

	struct {
		int64_t swept_at, swept_blobs;
		/* The last two times that recently sampled code was found freed. */
		int64_t noticed_at, noticed_before;
		bool has_small_cache;
		/* The addresses of the counters of collections, if nothing else frees code. */
		uint64_t counters[2];
		uint64_t collections;
		int64_t collected_at; /* The last collection began before this. */
		uint32_t highest_id;
		struct {
			uint32_t id;
			int64_t at;
		} marks[ID_MARKS]; /* `highest_id` at several times, the oldest first. */
	} reuse;
};

/* validity.c */

/* Starts a lookup. False if the process has ended. */
bool jvm_begin(struct jvm *jvm);
/* Checks the blobs that were sampled lately, which shows whether their memory is being reused. */
void jvm_sweep(struct jvm *jvm);
/* Code that ran lately has been found freed. */
void jvm_notice_freeing(struct jvm *jvm);
void jvm_check_blob(struct jvm *jvm, struct known_blob *known);
struct known_blob *jvm_learn_blob(struct jvm *jvm, const struct blob *blob);

/* unloading.c */

/* The earliest time at which a newly read class is sure to have been at `address`. */
int64_t jvm_class_since(struct jvm *jvm, uint64_t address, const struct java_class *class);
bool jvm_name_is_checked(const struct jvm *jvm, const struct known_name *known, int64_t time);

/* cache.c */

void jvm_cache_init(struct jvm_cache *cache);
void jvm_cache_deinit(struct jvm_cache *cache);
size_t jvm_cache_memory(const struct jvm_cache *cache);
uint32_t jvm_add_chain(struct jvm *jvm, uint32_t name, uint32_t line);
uint32_t jvm_add_rule(struct jvm *jvm, struct unwind_rule rule);

struct known_name jvm_read_method(struct jvm *jvm, uint64_t address);
struct known_name jvm_read_class(struct jvm *jvm, uint64_t address);
struct known_pc jvm_read_pc(struct jvm *jvm, uint64_t resume, bool is_interrupted);
