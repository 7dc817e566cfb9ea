#include "sample/embedded.h"

#define EMBED_BPF(name)                                                                          \
	__asm__(".pushsection .rodata\n.balign 8\n.global " #name "_bpf, " #name                 \
	        "_bpf_end\n" #name "_bpf: .incbin \"" BUILD_DIR "/bpf/" #name ".bpf.o\"\n" #name \
	        "_bpf_end:\n.popsection")

EMBED_BPF(cpu);
EMBED_BPF(faults);
EMBED_BPF(heap);
EMBED_BPF(spawn);
EMBED_BPF(syscall);
EMBED_BPF(waiting);
