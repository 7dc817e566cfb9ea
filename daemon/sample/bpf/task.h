/* A task's ids and names, in the daemon's pid namespace. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "sample/bpf/kernel_types.h"
#include "sample/bpf/shared.h"

#define DEEPEST_PID_NAMESPACE 8
/* Controllers are numbered by the kernel's config; the first five cover cpu, blkio and memory. */
#define SERIAL_OF(set, controller)                                                               \
	(bpf_core_field_exists((set)->subsys[controller]) ? (set)->subsys[controller]->serial_nr \
	                                                  : 0)

static __always_inline __u32 number_in_namespace(struct pid *pid, __u32 namespace)
{
	unsigned int deepest = BPF_CORE_READ(pid, level);

	for (unsigned int level = 1; level <= DEEPEST_PID_NAMESPACE && level <= deepest; level++) {
		struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers) +
		                      level * bpf_core_type_size(struct upid);
		if (BPF_CORE_READ(number, ns, ns.inum) == namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* The pid and the tid are 0 for a task outside the daemon's pid namespace. */
static __always_inline void find_ids(const struct control *control, struct task_struct *task,
                                     struct task_facts *facts)
{
	__u32 namespace = control->pid_namespace;

	if (namespace == INITIAL_PID_NAMESPACE) {
		facts->pid = task->tgid;
		facts->tid = task->pid;
		return;
	}
	facts->pid = number_in_namespace(task->group_leader->thread_pid, namespace);
	facts->tid = number_in_namespace(task->thread_pid, namespace);
}

/*
 * A hash that identifies the process's cgroups. The address of its css_set alone would not do: that
 * is soon reused once freed, so the cgroups' serial numbers, which never are, go in too.
 */
static __always_inline __u64 cgroup_token(struct task_struct *task)
{
	struct task_struct *leader = task->group_leader;
	struct css_set *set = leader->cgroups;
	/* Read the pointer again as a number: the verifier allows no arithmetic on a pointer. */
	__u64 token = mix((__u64)BPF_CORE_READ(leader, cgroups), set->dfl_cgrp->self.serial_nr);

	/* Direct loads, so that their cache misses overlap. Helper calls would serialise them. */
	return mix(token, SERIAL_OF(set, 0) + SERIAL_OF(set, 1) + SERIAL_OF(set, 2) +
	                          SERIAL_OF(set, 3) + SERIAL_OF(set, 4));
}

/* Older kernels leave bytes of an earlier name after the NUL. No reader goes past the NUL. */
static __always_inline void copy_name(__u64 to[2], struct task_struct *task)
{
	const __u64 *name = (const __u64 *)task->comm;

	to[0] = name[0];
	to[1] = name[1] << 8 >> 8; /* In mid-rename the NUL may be missing. */
}

static __always_inline void find_identity(struct task_struct *task, struct task_facts *facts)
{
	copy_name(facts->thread, task);
	copy_name(facts->comm, task->group_leader);
	facts->cgroup_token = cgroup_token(task);

	__u64 hash = mix(mix(facts->cgroup_token, facts->tid), task->start_time);
	hash = mix(mix(hash, facts->comm[0]), facts->comm[1]);
	hash = mix(mix(hash, facts->thread[0]), facts->thread[1]);
	facts->identity = mix(hash, task->self_exec_id);
}

static __always_inline void identify(const struct control *control, struct task_struct *task,
                                     struct task_facts *facts)
{
	*facts = (struct task_facts){};
	find_ids(control, task, facts);
	find_identity(task, facts);
}

/* File, anonymous and shared pages, as in VmRSS. Counter 2 is swap, and is left out. */
static __always_inline __u64 resident_pages(struct mm_struct *mm)
{
	struct mm_struct___atomic *old = (void *)mm;
	__s64 pages = bpf_core_field_exists(old->rss_stat.count)
	                      ? BPF_CORE_READ(old, rss_stat.count[0].counter) +
	                                BPF_CORE_READ(old, rss_stat.count[1].counter) +
	                                BPF_CORE_READ(old, rss_stat.count[3].counter)
	                      : BPF_CORE_READ(mm, rss_stat[0].count) +
	                                BPF_CORE_READ(mm, rss_stat[1].count) +
	                                BPF_CORE_READ(mm, rss_stat[3].count);

	return pages > 0 ? pages : 0;
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
#ifdef __TARGET_ARCH_arm64
	return task->thread.uw.tp_value;
#else
	return task->thread.fsbase;
#endif
}

/* On 32-bit x86 the thread pointer is the base address of the first TLS segment. */
static __always_inline __u64 thread_pointer_32_bit(struct task_struct *task)
{
#ifdef __TARGET_ARCH_arm64
	return 0;
#else
	__u64 descriptor = 0;

	bpf_core_read(&descriptor, sizeof(descriptor), &task->thread.tls_array);
	return (descriptor >> 16 & 0xffffff) | descriptor >> 56 << 24;
#endif
}
