/* Reads Ruby's strings, arrays, names and classes from another process. */
#pragma once

#include "runtime/ruby/ruby_layout.h"
#include "runtime/vm_memory.h"

#define LONGEST_RUBY_TEXT 512

struct ruby_process {
	struct vm_memory vm;
	const struct ruby_build *build;
	uint64_t bias;
	uint64_t names; /* The array in its symbol table, once that has been found. */
};

/* Each of these is empty if it cannot be read. */
struct ruby_text {
	char text[LONGEST_RUBY_TEXT];
};

struct ruby_text ruby_string(struct ruby_process *ruby, uint64_t string);
struct ruby_text ruby_file(struct ruby_process *ruby, uint64_t path); /* A code object's path. */
struct ruby_text ruby_name(struct ruby_process *ruby, uint64_t id);
/* The prefix for the names of a class's methods: "Cart#", or for its singleton class "Cart.". */
struct ruby_text ruby_owner(struct ruby_process *ruby, uint64_t class);
