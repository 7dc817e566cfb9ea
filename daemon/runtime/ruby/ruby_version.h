/* Which Ruby a file holds, and where that keeps what it exports no symbol for. */
#pragma once

#include "runtime/ruby/ruby_layout.h"
#include "runtime/runtime.h"

#define RUBY_LOOP "rb_vm_exec"
#define RUBY_INNER_LOOP "vm_exec_core"

bool ruby_identify(struct binary *binary, struct interpreter_file *file);
/* 304 for 3.4. NULL if it is unknown. */
const struct ruby_layout *ruby_release(uint16_t version, uint16_t patch);
