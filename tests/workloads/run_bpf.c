/* Usage: run_bpf SECONDS. Loads a BPF program named "late_arrival", and spends its time in it. */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

#define LENGTH 2000

int main(int argc, char **argv)
{
	static struct bpf_insn code[LENGTH];
	static char packet[64];

	code[0] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1};
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 7};
	code[LENGTH - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};

	static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
	                              .insn_cnt = LENGTH,
	                              .prog_name = "late_arrival"};
	load.insns = (uintptr_t)code;
	load.license = (uintptr_t) "Dual MIT/GPL";
	int program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	if (program < 0 || argc != 2)
		err(1, "cannot load the program");

	while (cpu_seconds() < strtod(argv[1], NULL)) {
		static union bpf_attr run;
		run.test.prog_fd = program;
		run.test.data_in = (uintptr_t)packet;
		run.test.data_size_in = sizeof(packet);
		run.test.repeat = 1000;
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) < 0)
			err(1, "cannot run the program");
	}
	return 0;
}
