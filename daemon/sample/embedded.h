/* Builds the object of NAME.bpf.c into the daemon, from NAME_bpf up to NAME_bpf_end. */
#pragma once

#define EMBED_BPF(name)                                                                          \
	__asm__(".pushsection .rodata\n.balign 8\n.global " #name "_bpf, " #name                 \
	        "_bpf_end\n" #name "_bpf: .incbin \"" BUILD_DIR "/bpf/" #name ".bpf.o\"\n" #name \
	        "_bpf_end:\n.popsection");                                                       \
	extern const char name##_bpf[], name##_bpf_end[]
