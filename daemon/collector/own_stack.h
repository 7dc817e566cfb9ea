/*
 * Continues a walk on a runtime's own stack, where the sample's copy does not hold that. The
 * snapshot lists its return addresses, each with its distance from where the list begins as its
 * fingerprint. An anchor comes first, with that place and the distance of the saved stack pointer.
 * An anchor of 0 says that the thread only works for that stack, which then continues its root.
 *
 * Generated code that has left for another stack has a root's rule. Its `cfa_register` is
 * REGISTER_SP if it has saved its stack pointer, and REGISTER_FP if it keeps it there instead.
 */
#pragma once

#include "collector/interpreted.h"

/* Changes nothing if the list is broken. Called with the collector's lock. */
struct pending_lookup own_stack_continue(struct collector *collector, struct resolver_input *input,
                                         struct walk *walk, struct user_frame *native);
