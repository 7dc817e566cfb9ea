/* Adds frames with lines and inlined functions, for a file that has its own table of them (Go). */
#pragma once

#include "collector/stack_table.h"

/* `places` is from binary_places(), and `outer` the frame of the function that holds them. */
struct cached_address *places_add(struct stack_table *stacks, struct address_key key,
                                  struct unwind_rule rule, const struct frame *outer,
                                  struct cursor places);
