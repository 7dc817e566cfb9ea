/* From an address in a sample to its unwind rule and frame, without blocking. */
#pragma once

#include "collector/pending_lookup.h"

/*
 * Each gives NULL, or 0, after setting `ret_pending`, if something has to be fetched first. With
 * `checks_call`, the rule is never RULE_CALL_UNCHECKED.
 */
const struct cached_address *find_user_address(struct collector *collector,
                                               struct resolver_input *input,
                                               const struct walk_frame *walked, bool checks_call,
                                               struct pending_lookup *ret_pending);
uint32_t find_kernel_frame(struct collector *collector, int64_t time, uint64_t address,
                           struct pending_lookup *ret_pending);
void prefetch_kernel_frame(const struct collector *collector, uint64_t address);

/*
 * Fast path of find_user_address, for a cached address in the same mapping as the previous frame.
 * NULL for any other, and for code that a runtime has to handle.
 */
static inline const struct cached_address *find_nearby_address(const struct stack_table *stacks,
                                                               const struct last_code *last,
                                                               struct proc_addr at)
{
	struct address_key key = {at.v - last->start + last->offset, last->image, ADDRESS_IN_IMAGE};
	const struct cached_address *cached =
		at.v - last->start < last->size ? stack_table_find(stacks, key) : NULL;

	return cached && (!cached->code.role || cached->code.role == ROLE_CALL) ? cached : NULL;
}

/*
 * Opens the executable at once. A new program wakes the collector only once, and that sample may be
 * in the loader, with no frame in the executable. By the next drain the file may be out of reach.
 */
struct pending_lookup program_lookup(struct resolver_input *input);

/* The executable and its build id, as a frame. 0 if unknown, or after setting `ret_pending`. */
uint32_t find_program_frame(struct collector *collector, const struct resolver_input *input,
                            struct pending_lookup *ret_pending);

/* Whether the sample was taken in a stub that leaves its return address where the call put it. */
bool leaf_has_no_frame(const struct resolver_input *input, const struct cached_address *cached);

/* The placeholder for a frame whose lookup did not finish in time. */
uint32_t late_user_frame(struct collector *collector, const struct resolver_input *input,
                         struct proc_addr at);
uint32_t unnamed_kernel_frame(struct collector *collector, enum gap_reason gap);
