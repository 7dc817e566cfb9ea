/* Go's own table has each address's line and inlined functions, so its frames always have them. */
#pragma once

#include "collector/stack_table.h"

/* `places` is from binary_go_places(), and `outer` the frame of the function that holds them. */
struct cached_address *go_frames_add(struct stack_table *stacks, struct address_key key,
                                     struct unwind_rule rule, const struct frame *outer,
                                     struct cursor places);

/* How many frames lead up to the call into Go's allocator. Go's own profiles end there too. */
size_t go_frames_before_allocator(const struct profile *profile, struct stack stack);
