/*
 * Continues a walk on a runtime's own stack, such as an Erlang process's, which is not in the
 * sample's copy. The snapshot lists that stack's return addresses, and the `fingerprint` of each is
 * its offset from where the list begins. The first token is an anchor: its `address` is where the
 * list begins, and its `fingerprint` the offset of the saved stack pointer. An address of 0 means
 * that the thread only works on that stack's behalf, so the list goes on from the walk's root.
 *
 * Generated code that has switched to another stack has the rule UNWIND_ROOT. Its `cfa_register` is
 * REGISTER_SP if it has saved its stack pointer, and REGISTER_FP if it keeps it in FP instead.
 */
#pragma once

#include "collector/interpreted.h"

/* Changes nothing if the list is broken. Called with the collector's lock. */
struct pending_lookup own_stack_continue(struct collector *collector, struct resolver_input *input,
                                         struct walk *walk, struct user_frame *native);
