/* An input is code without rules, for arm64's instruction tracer, on any machine. */

/* The tracer only reads bytes, so it is built in under other names. */
#define code_is_native arm64_is_native
#define code_ends_call arm64_ends_call
#define code_is_signal_return arm64_is_signal_return
#define code_precedes_context_start arm64_precedes_context_start
#define code_starts_thread arm64_starts_thread
#define code_precedes_frame_pointer arm64_precedes_frame_pointer
#define code_function_covers arm64_function_covers
#define code_step_at arm64_step_at
#define code_infer_rule arm64_infer_rule
#define code_stub_slot arm64_stub_slot
#include "binaries.h"
#include "binary/code.h"

#ifndef __aarch64__
#define __aarch64__
#endif
#include "binary/code_arm64.c" /* NOLINT(bugprone-suspicious-include) */
#include "tracing.h"

static void add_seeds(void)
{
	/* stp x29, x30, [sp, #-16]!; mov x29, sp; cbz x0, +8; bl +0; ldp x29, x30, [sp], #16; ret
	 */
	static const uint32_t function[] = {0xa9bf7bfd, 0x910003fd, 0xb4000040,
	                                    0x94000000, 0xa8c17bfd, 0xd65f03c0};
	/* adrp x16; ldr x17, [x16]; add x16, x16, #0; br x17; and the return from a signal */
	static const uint32_t stub[] = {0x90000010, 0xf9400211, 0x91000210,
	                                0xd61f0220, 0xd2801168, 0xd4000001};

	add_seed(function, sizeof(function));
	add_seed(stub, sizeof(stub));
}

FUZZ_TARGET(arm64_code, "arm64_infer_rule", "arm64_stub_slot")
