/* The compiled BPF programs, built into the daemon. */
#pragma once

extern const char cpu_bpf[], cpu_bpf_end[];
