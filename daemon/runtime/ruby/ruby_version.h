/* Which Ruby a file holds, and the addresses that it exports no symbols for. */
#pragma once

#include "runtime/ruby/ruby_layout.h"
#include "runtime/runtime.h"

#define RUBY_LOOP "rb_vm_exec"
#define RUBY_INNER_LOOP "vm_exec_core"

bool ruby_identify(struct binary *binary, struct interpreter_file *file);
/* `version` is 304 for Ruby 3.4. NULL if the release is unknown. */
const struct ruby_layout *ruby_release(uint16_t version, uint16_t patch);
