/* A set of system calls, as --syscall gives it. This compiles for BPF and the collector. */
#pragma once

#include "sample/bpf/shared.h"

/* Slots for the native table, and again for the 32-bit one. The last covers all higher numbers. */
#define CALL_NUMBERS 1024ULL
#define CALL_SLOTS (2 * CALL_NUMBERS)

/* Zeroed, it lets every call pass. */
struct call_list {
	__u64 is_given;
	__u64 slots[CALL_SLOTS / 64];
};

/* `call` is the system call's number, with bit 32 set if it is from the 32-bit table. */
SHARED_FUNCTION __u64 call_slot(__u64 call)
{
	return (call >> 32 & 1) * CALL_NUMBERS + lesser((__u32)call, CALL_NUMBERS - 1);
}

SHARED_FUNCTION __u64 call_in_slot(__u64 slot)
{
	return slot / CALL_NUMBERS << 32 | slot % CALL_NUMBERS;
}

/* 1 or 0. */
SHARED_FUNCTION __u64 call_list_passes(const struct call_list *list, __u64 slot)
{
	return (list->slots[slot / 64 % (CALL_SLOTS / 64)] >> slot % 64 | ~list->is_given) & 1;
}
