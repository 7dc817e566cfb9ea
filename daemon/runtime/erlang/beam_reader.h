/* Reads the code of Erlang's JIT, and the stacks of its processes. */
#pragma once

#include "runtime/code_map.h"

bool beam_identify(struct binary *binary, struct interpreter_file *file);

extern const struct code_reader beam_reader;
