/*
 * The few kernel fields that the programs read. The loader finds their offsets in the running
 * kernel, so the build does not depend on the kernel of the build host.
 */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[];
};

struct inode {
	unsigned long i_ino;
	__u32 i_generation;
	unsigned short i_mode;
	long long i_size;
};

struct file {
	struct inode *f_inode;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct vm_area_struct {
	unsigned long vm_start, vm_pgoff;
	struct file *vm_file;
};

struct rwbase_rt {
	struct {
		int counter;
	} readers;
};

struct rw_semaphore {
	struct {
		long counter;
	} count;
	struct rwbase_rt rwbase; /* Replaces `count` under PREEMPT_RT. */
};

struct uprobe_task {
	unsigned long vaddr, xol_vaddr;
};

struct percpu_counter {
	long long count;
};

struct mm_struct {
	struct percpu_counter rss_stat[4];
	struct rw_semaphore mmap_lock;
	unsigned long start_stack;
	unsigned long saved_auxv[1];
	struct file *exe_file;
};

/* Before Linux 6.2. */
struct mm_struct___atomic {
	struct {
		struct {
			long counter;
		} count[4];
	} rss_stat;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
	__u64 serial_nr;
};

struct kernfs_node {
	const char *name;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup_subsys_state *subsys[5];
	struct cgroup *dfl_cgrp;
	int nr_tasks;
};

struct desc_struct {
	__u16 limit0;
};

struct thread_struct {
#ifdef __TARGET_ARCH_arm64
	struct {
		unsigned long tp_value;
	} uw;
#else
	struct desc_struct tls_array[3];
	unsigned long fsbase;
#endif
};

struct thread_info {
	unsigned long flags;
	__u32 status; /* Only on x86. */
	__u32 cpu;
};

struct rq {
	__u64 clock, clock_task;
	struct task_struct *curr;
};

struct cfs_rq {
	struct rq *rq;
	__u64 throttled_clock_self_time, throttled_clock_pelt_time;
	int throttle_count;
};

struct sched_entity {
	__u64 exec_start, sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	unsigned long pcount;
	unsigned long long run_delay, last_queued;
};

struct signal_struct {
	int nr_threads;
	int group_exit_code;
	unsigned int flags;
	unsigned long maxrss;
	struct mm_struct *oom_mm;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	int exit_state;
	int on_cpu;
	unsigned int in_iowait : 1;
	unsigned long nvcsw;
	struct sched_entity se;
	struct sched_info sched_info;
	struct files_struct *files;
	void *stack;
	unsigned int flags;
	unsigned int in_execve : 1;
	int pid, tgid;
	struct mm_struct *mm;
	struct task_struct *group_leader, *real_parent;
	struct signal_struct *signal;
	struct pid *thread_pid;
	struct css_set *cgroups;
	__u64 start_time;
	__u64 self_exec_id;
	unsigned long sas_ss_sp, sas_ss_size;
	char comm[16];
	struct uprobe_task *utask;
	struct thread_struct thread;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
