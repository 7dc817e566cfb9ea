/*
 * The interned stacks and labels that rows refer to. An address's unwind rule and name are looked
 * up once, and every later sample there costs one hash lookup. When the dictionary has grown to its
 * budget it is emptied, and fills again with what is running then.
 */
#pragma once

#include "collector/address_ranges.h"
#include "process/process.h"
#include "profile/encoding.h"

#define MOST_INLINED 128
#define RECOGNISED_SLOTS 1024

struct known_labels {
	uint32_t label_set;
	bool may_change_unseen; /* Its labels may change while the thread's `identity` does not. */
};

/* What a function's name means to wait_state.c: indexes into known_frames.h, and a config state. */
struct name_meaning {
	uint16_t always, in_futex;
	uint8_t configured;
	bool is_known;
};

struct stack_table {
	struct profile *profile;
	struct dictionary_mark sent;
	uint64_t epoch;
	struct address_cache addresses;
	struct address_ranges ranges;
	VECTOR(struct runtime_frame) runtimes; /* By frame. */
	struct recognised {
		uint32_t name, module;
		struct runtime_frame as;
	} recognised[RECOGNISED_SLOTS];
	VECTOR(uint32_t) callers; /* Lists of frames, each ended by 0. */
	/* Two for each string: as a user function, and as a kernel function. */
	VECTOR(struct name_meaning) meanings;
	struct buffer label_text; /* Scratch space. */
	struct intern label_keys;
	VECTOR(struct known_labels) label_sets; /* By label key. */
	VECTOR(uint64_t) identities; /* By label set: the last thread seen with it. */
	bool has_new_container; /* Since the history's rows were last sent. */
};

void stack_table_init(struct stack_table *stacks);
void stack_table_deinit(struct stack_table *stacks);
void stack_table_reset(struct stack_table *stacks);
size_t stack_table_memory(const struct stack_table *stacks);

/* A cached address lasts until the next one is added. */
static inline const struct cached_address *stack_table_find(const struct stack_table *stacks,
                                                            struct address_key key)
{
	return address_cache_find(&stacks->addresses, key);
}

struct cached_address *stack_table_add(struct stack_table *stacks, struct address_key key,
                                       struct unwind_rule rule, const struct frame *frame);
/* Adds the next caller that `newest` is inlined into. `newest` must be the address added last. */
void stack_table_add_caller(struct stack_table *stacks, struct cached_address *newest,
                            const struct frame *frame);

static inline const uint32_t *stack_table_callers(const struct stack_table *stacks,
                                                  uint32_t callers)
{
	static const uint32_t none;

	return callers ? &stacks->callers.items[callers - 1] : &none;
}

/* Adds the address if a known range covers it. NULL if none does. */
const struct cached_address *stack_table_derive(struct stack_table *stacks, struct address_key key);

/* The id of a string of custom labels that holds the resource's key and name. */
uint32_t stack_table_resource(struct stack_table *stacks, const struct resource *resource);
/* `process` is NULL for a sample that belongs to none. `custom` is a string, or 0. */
uint32_t stack_table_labels(struct stack_table *stacks, const struct raw_sample *sample,
                            const struct process *process, uint32_t custom);
