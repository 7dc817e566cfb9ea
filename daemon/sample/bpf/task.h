/* Who a task is, in the terms of the daemon's pid namespace. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "sample/bpf/kernel_types.h"
#include "sample/bpf/shared.h"

#define DEEPEST_PID_NAMESPACE 8
/* Controllers are numbered by the kernel's config; these cover cpu, blkio and memory. */
#define CONTROLLERS_WATCHED 5

struct task_facts {
	__u32 pid, tid;
	__u64 identity, cgroup_token;
	__u64 comm[2], thread[2];
};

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

/* Both stay 0 for a task outside the namespace. */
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

/* A freed set's address is soon reused, so serial numbers, which never are, go in as well. */
static __always_inline __u64 cgroup_token(struct task_struct *task)
{
	struct cgroup_subsys_state *states[CONTROLLERS_WATCHED] = {};
	struct css_set *set = BPF_CORE_READ(task, group_leader, cgroups);
	__u64 token = mix((__u64)set, BPF_CORE_READ(set, dfl_cgrp, self.serial_nr));

	bpf_core_read(states, sizeof(states), &set->subsys);
	for (int i = 0; i < CONTROLLERS_WATCHED; i++) {
		struct cgroup_subsys_state *state = states[i];
		token = mix(token, BPF_CORE_READ(state, serial_nr));
	}
	return token;
}

static __always_inline void find_identity(struct task_struct *task, struct task_facts *facts)
{
	bpf_probe_read_kernel_str(facts->thread, sizeof(facts->thread), task->comm);
	bpf_probe_read_kernel_str(facts->comm, sizeof(facts->comm), task->group_leader->comm);
	facts->cgroup_token = cgroup_token(task);

	__u64 hash = mix(mix(facts->cgroup_token, facts->tid), task->start_time);
	hash = mix(mix(hash, facts->comm[0]), facts->comm[1]);
	hash = mix(mix(hash, facts->thread[0]), facts->thread[1]);
	facts->identity = mix(hash, task->self_exec_id);
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
#ifdef __TARGET_ARCH_arm64
	return task->thread.uw.tp_value;
#else
	return task->thread.fsbase;
#endif
}
