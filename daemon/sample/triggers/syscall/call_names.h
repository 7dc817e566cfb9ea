/* The names of system calls, and lists of them. See call_list.h for how a `call` is encoded. */
#pragma once

#include "model/raw_sample.h"
#include "options/option.h"

/* False if the call is not known, and is named by its number. */
bool call_name(uint64_t call, char name[LEAF_NAME_SIZE]);

extern const struct option_type option_call_list; /* struct call_list */
