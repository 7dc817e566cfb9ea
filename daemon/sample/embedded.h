/*
 * Builds NAME.bpf.c into the daemon, from NAME_bpf up to NAME_bpf_end: the size of its object with
 * only the walks that are always loaded, that object, and the one with all walks. Even code that
 * the verifier skips costs time to load, and memory.
 */
#pragma once

#define EMBED_BPF(name)                                                          \
	__asm__(".pushsection .rodata\n.balign 8\n.global " #name "_bpf, " #name \
	        "_bpf_end\n" #name "_bpf: .quad 2f - 1f\n"                       \
	        "1: .incbin \"" BUILD_DIR "/bpf/" #name ".lean.o\"\n.balign 8\n" \
	        "2: .incbin \"" BUILD_DIR "/bpf/" #name ".bpf.o\"\n" #name       \
	        "_bpf_end:\n.popsection");                                       \
	extern const char name##_bpf[], name##_bpf_end[]
