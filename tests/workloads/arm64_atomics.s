// Makes a static program use one-instruction atomics from its start. The other kind, a loop of
// exclusive loads and stores, never ends while it is single-stepped.
	.data
	.globl __aarch64_have_lse_atomics
__aarch64_have_lse_atomics:
	.byte 1
	.section .note.GNU-stack, "", %progbits
