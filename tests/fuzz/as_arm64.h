/*
 * Comes first in a file that builds in arm64's tracer, which only reads bytes and so runs anywhere.
 * Each function of binary/code/code.h needs another name here.
 */
#pragma once

#define code_is_native arm64_is_native
#define code_ends_call arm64_ends_call
#define code_is_signal_return arm64_is_signal_return
#define code_precedes_context_start arm64_precedes_context_start
#define code_starts_thread arm64_starts_thread
#define code_precedes_frame_pointer arm64_precedes_frame_pointer
#define code_function_covers arm64_function_covers
#define code_resumes_after_call arm64_resumes_after_call
#define code_step_at arm64_step_at
#define code_infer_rule arm64_infer_rule
#define code_amend_rule arm64_amend_rule
#define code_stub_slot arm64_stub_slot

/* The system's headers stay this machine's. */
#include <assert.h>

#include "binary/elf/elf_file.h"
#include "fuzz.h"

#ifndef __aarch64__
#undef __x86_64__
#define __aarch64__
#endif
