/* The compiled BPF programs, built into the daemon. */
#pragma once

extern const char cpu_bpf[], cpu_bpf_end[];
extern const char faults_bpf[], faults_bpf_end[];
extern const char heap_bpf[], heap_bpf_end[];
extern const char spawn_bpf[], spawn_bpf_end[];
extern const char syscall_bpf[], syscall_bpf_end[];
extern const char waiting_bpf[], waiting_bpf_end[];
