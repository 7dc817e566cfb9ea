/* An input is code without rules, for arm64's instruction tracer, on any machine. */
#include "as_arm64.h"

#include "binary/code/code_arm64.c" /* NOLINT(bugprone-suspicious-include) */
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

FUZZ_TARGET(arm64_code, "arm64_trace", "arm64_stub_slot")
