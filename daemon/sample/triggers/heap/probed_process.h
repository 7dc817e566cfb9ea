/* What all probes of an allocator need in BPF: their process, its registers and its memory. */
#pragma once

#include "sample/bpf/event_weight.h"
#include "sample/bpf/selection.h"
#include "sample/triggers/heap/heap_blocks.h"

#define SHORTEST_PERIOD 16
/* More than any address space, so the call is bound to fail. */
#define IMPOSSIBLE_SIZE (1ULL << 47)

/* Places in struct pt_regs. */
#ifdef __TARGET_ARCH_arm64
enum {
	FIRST_ARGUMENT,
	SECOND_ARGUMENT,
	THIRD_ARGUMENT,
	RESULT = 0,
	LINK_REGISTER = 30
};
#define PLACE_OF_REGISTER(number) (number)
#define PLACE_OF_ARGUMENT(index) (index)
#define WITHOUT_SIGNATURE(address) ((address) << 16 >> 16)
#else
enum {
	FIRST_ARGUMENT = 14,
	SECOND_ARGUMENT = 13,
	THIRD_ARGUMENT = 12,
	RESULT = 10
};
#define PLACE_OF_ARGUMENT(index) (0x89bcdeULL >> 4 * ((index)&7) & 15)
/* A lookup table, one hex digit for each register but rsp. The lowest digit is for rax. */
#define PLACE_OF_REGISTER(number) \
	((number) == 4 ? SAVED_SP : 0x01236789ed405cbaULL >> 4 * ((number)&15) & 15)
#endif

DEFINE_TABLE(probed, MAX_PROBED_PROCESSES, __u32, struct probed_process);

static __always_inline __u64 read_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline struct probed_process *
probed_process_of(const struct control *control, struct task_struct *task, struct task_facts *facts)
{
	find_ids(control, task, facts);
	return bpf_map_lookup_elem(&probed, &facts->pid);
}
