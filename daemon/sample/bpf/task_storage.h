/*
 * A value for each task. Before Linux 6.4 the kernel's task storage comes from kmalloc, which may
 * sleep under PREEMPT_RT, and most hooks must not. Those kernels get a hash table instead, whose
 * allocator never does. Elsewhere the loader leaves out all that is named "_rt".
 */
#pragma once

#include "sample/bpf/control_map.h"

#include <bpf/bpf_tracing.h>

#define MAX_REAL_TIME_TASKS 32768

#define DEFINE_TASK_STORAGE(name, value_type)                                                   \
	struct {                                                                                \
		__uint(type, BPF_MAP_TYPE_TASK_STORAGE);                                        \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                           \
		__type(key, int);                                                               \
		__type(value, value_type);                                                      \
	} name SEC(".maps");                                                                    \
	DEFINE_MAP(name##_rt, HASH, BPF_F_NO_PREALLOC, MAX_REAL_TIME_TASKS, __u64, value_type); \
	SEC("tp_btf/sched_process_free")                                                        \
	int BPF_PROG(ember_free_##name##_rt, struct task_struct *task)                          \
	{                                                                                       \
		bpf_map_delete_elem(&name##_rt, &task);                                         \
		return 0;                                                                       \
	}                                                                                       \
	static const value_type name##_zeroed

/* Both may give NULL. A value that has just been created is zeroed. */
#define TASK_STORAGE_FIND(name, task) task_storage_get(&name, &name##_rt, task, NULL)
#define TASK_STORAGE_CREATE(name, task) task_storage_get(&name, &name##_rt, task, &name##_zeroed)

static __always_inline bool is_real_time_kernel(void)
{
	return bpf_core_field_exists(struct rw_semaphore, rwbase);
}

static __always_inline void *task_storage_get(void *storage, void *table, struct task_struct *task,
                                              const void *initial)
{
	if (!is_real_time_kernel())
		return bpf_task_storage_get(storage, task, NULL,
		                            initial ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);

	struct task_struct *key = task;
	void *value = bpf_map_lookup_elem(table, &key);
	if (value || !initial)
		return value;
	bpf_map_update_elem(table, &key, initial, BPF_NOEXIST);
	return bpf_map_lookup_elem(table, &key);
}
