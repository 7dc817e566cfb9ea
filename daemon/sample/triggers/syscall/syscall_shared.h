/* Definitions that the syscall and io BPF programs and the collector share. */
#pragma once

#include "sample/triggers/syscall/call_list.h"

/* Which calls a capture counts. */
struct syscall_parameters {
	struct call_list calls;
};
_Static_assert(sizeof(struct syscall_parameters) <= sizeof(struct trigger_parameters),
               "it must fit");

#define SYSCALL_PARAMETERS(parameters) ((const struct syscall_parameters *)(parameters).bytes)
