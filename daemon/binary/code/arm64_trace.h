/* What x86_trace.h does, for arm64: symbolic execution of code that has no rules. */
#pragma once

#include "binary/elf/elf_file.h"
#include "model/unwind_rule.h"

/* `start` is an instruction's first byte; `after_call` says that a call returns to it. */
bool arm64_trace(const struct elf_file *file, uint64_t start, bool after_call,
                 struct unwind_rule *ret);
