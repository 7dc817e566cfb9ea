/*
 * The recorder spends its samples on waits that are not idle, but only frames tell the two apart.
 * So a wait has a signature, which stands for its call path: the program, the system call and the
 * depth of the stack. The collector unwinds the first wait with each signature, and tells BPF its
 * class. This compiles for BPF and the collector.
 */
#pragma once

#include "model/thread_state.h"
#include "sample/bpf/shared.h"

/* If waits with one signature fall into two classes, the higher class wins. */
enum wait_class {
	CLASS_UNKNOWN,
	CLASS_IDLE,
	CLASS_PASSIVE, /* For a peer or a timer, which many threads do all day. */
	CLASS_CONTENDED, /* For a lock, a disk, memory or a CPU. */
	CLASS_COUNT,
};

/* An entry of control->signatures packs the signature, the last sweep to ask, and the class. */
#define SIGNATURE_SHIFT 8
#define SWEEP_MASK 0xfc

SHARED_FUNCTION enum wait_class class_of_state(enum thread_state state)
{
	if (state == STATE_IDLE)
		return CLASS_IDLE;
	return state == STATE_NETWORK || state == STATE_SLEEPING ? CLASS_PASSIVE : CLASS_CONTENDED;
}

SHARED_FUNCTION __u32 entry_of(const struct control *control, __u32 signature)
{
	__u32 entry = control->signatures[signature % SIGNATURE_SLOTS];

	return entry >> SIGNATURE_SHIFT == signature ? entry : 0;
}

SHARED_FUNCTION void learn_class(struct control *control, __u32 signature, enum wait_class class)
{
	__u32 known = entry_of(control, signature) % CLASS_COUNT;

	control->signatures[signature % SIGNATURE_SLOTS] =
		signature << SIGNATURE_SHIFT | greater(class, known);
	control->reclassified += known != CLASS_UNKNOWN && class > known;
}

SHARED_FUNCTION __u64 suspect_bit(__u32 tid)
{
	return 1ULL << tid % 64;
}

/* Set before each sweep. */
struct recorder_order {
	/* While the hook is off: the time that a thread found waiting is weighted with. */
	__u64 unseen_weight;
	__u64 only; /* If not 0, visit only the threads whose suspect_bit() is set. */
	__u32 cpus;
	__u32 serial;
	__u32 is_asked; /* A query is waiting, so report every ongoing stall. */
	/*
	 * Output: how many threads, or with `only` suspects, the sweep found stalled, as on a lock
	 * or a disk.
	 */
	__u32 contended;
};
