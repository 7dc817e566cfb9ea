/* What a blocked thread's registers and files say of its wait. The collector classifies it. */
#pragma once

#include <asm/unistd.h>

#include "sample/bpf/emit.h"
#include "sample/bpf/open_file.h"
#include "sample/triggers/waiting/waiting_shared.h"

#define FILE_TYPE_REGULAR 0100000
#define FILE_TYPE_BLOCK 0060000
#define SOCKET_LISTENING 10

#ifdef __TARGET_ARCH_arm64
enum {
	SAVED_CALL = 35,
	SAVED_FIRST = 34,
	SAVED_SECOND = 1,
	SAVED_THIRD = 2
};
#define IS_32_BIT(mode) ((mode)&0x10)
#define IS_POLL(call) ((call) == __NR_ppoll)
#else
enum {
	SAVED_CALL = 15,
	SAVED_FIRST = 14,
	SAVED_SECOND = 13,
	SAVED_THIRD = 12
};
#define IS_32_BIT(mode) ((__u16)(mode) == 0x23)
#define IS_POLL(call) ((call) == __NR_ppoll || (call) == __NR_poll)
#endif

static __always_inline enum waited_file kind_of_file(struct task_struct *task, __u32 descriptor)
{
	struct file *file = open_file(task, descriptor);

	if (!file)
		return FILE_NONE;
	__u32 type = BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK;
	if (type == FILE_TYPE_REGULAR || type == FILE_TYPE_BLOCK)
		return FILE_STORED;
	if (type != FILE_TYPE_SOCKET)
		return FILE_OTHER;
	struct socket *socket = BPF_CORE_READ(file, private_data);
	return BPF_CORE_READ(socket, sk, __sk_common.skc_state) == SOCKET_LISTENING
	               ? FILE_OTHER
	               : FILE_CONNECTED;
}

/* `other` is as for read_user(). */
static __always_inline void describe_block(struct task_struct *task, struct task_struct *other,
                                           struct wait_detail *detail)
{
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	__u64 first = saved_register(saved, SAVED_FIRST);
	__u32 descriptor = first;

	detail->is_in_io = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
	detail->call = IS_32_BIT(saved_register(saved, SAVED_MODE))
	                       ? -1
	                       : saved_register(saved, SAVED_CALL);
	detail->arguments[0] = first;
	detail->arguments[1] = saved_register(saved, SAVED_SECOND);
	detail->arguments[2] = saved_register(saved, SAVED_THIRD);
	if (IS_POLL(detail->call) &&
	    (detail->arguments[1] != 1 ||
	     read_user(other, &descriptor, sizeof(descriptor), first) != 0))
		return;
	detail->file = kind_of_file(task, descriptor);
}

/* A futex is named by its whole address, so `signature` carries the bits above `arguments[0]`. */
static __always_inline void describe_lock(struct task_struct *task, struct wait_detail *detail)
{
	detail->is_for_holder = true;
	detail->signature =
		saved_register((const __u64 *)bpf_task_pt_regs(task), SAVED_FIRST) >> 32;
}
