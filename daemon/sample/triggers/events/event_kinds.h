/* What `detail[0]` holds in this trigger's samples. This compiles for BPF and the collector. */
#pragma once

enum recorded_event {
	RECORDED_OOM_KILL,
	RECORDED_CRASH, /* `detail[1]` is the signal. */
	RECORDED_START,
	RECORDED_PROGRAM,
};

/* This word of `detail` is the size of the cgroup names that replace the kernel stack. */
#define DETAIL_CGROUP_NAMES 2
