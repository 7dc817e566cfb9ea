/* Finds the path or the peer behind a file descriptor of the running task. */
#pragma once

#include "sample/bpf/open_file.h"
#include "sample/triggers/io/io_shared.h"

#include <bpf/bpf_endian.h>

#define MOST_PATH_STEPS 128
#define FAMILY_UNIX 1
#define FAMILY_INET 2
#define FAMILY_INET6 10

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct fs_struct {
	struct path root;
};

struct file___io {
	struct path f_path;
};

struct task_struct___io {
	struct fs_struct *fs;
};

struct unix_address {
	int len;
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

#pragma clang attribute pop

struct path_walk {
	struct dentry *dentry, *root;
	struct vfsmount *mount, *root_mount;
	struct io_target target;
};

static __always_inline void add_component(struct io_target *target, struct dentry *dentry)
{
	long size = bpf_probe_read_kernel_str(target->text + target->size % PATH_BYTES,
	                                      COMPONENT_BYTES, BPF_CORE_READ(dentry, d_name.name));

	target->size += size > 0 ? size : 0;
}

/* One step towards the task's root, as the kernel's d_path() takes, which BPF may not call here. */
static long climb(__u32 index, struct path_walk **context)
{
	struct path_walk *walk = *context;
	struct dentry *dentry = walk->dentry;
	struct vfsmount *visible = walk->mount;
	struct mount *mount = (void *)visible - bpf_core_field_offset(struct mount, mnt);
	struct mount *outer = BPF_CORE_READ(mount, mnt_parent);
	struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
	bool is_top = dentry == BPF_CORE_READ(visible, mnt_root);

	if ((dentry == walk->root && visible == walk->root_mount) || (is_top && outer == mount)) {
		walk->target.kind = TARGET_PATH;
		return 1;
	}
	if (is_top) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = (void *)outer + bpf_core_field_offset(struct mount, mnt);
		return 0;
	}
	if (walk->target.size >= PATH_BYTES || (parent == dentry && index > 0))
		return 1;
	add_component(&walk->target, dentry);
	walk->dentry = parent;
	if (parent == dentry)
		walk->target.kind = TARGET_PATHLESS;
	return parent == dentry;
}

static __always_inline void find_path(struct task_struct *task, struct file *file,
                                      struct path_walk *walk)
{
	struct fs_struct *fs = BPF_CORE_READ((struct task_struct___io *)task, fs);

	walk->dentry = BPF_CORE_READ((struct file___io *)file, f_path.dentry);
	walk->mount = BPF_CORE_READ((struct file___io *)file, f_path.mnt);
	walk->root = BPF_CORE_READ(fs, root.dentry);
	walk->root_mount = BPF_CORE_READ(fs, root.mnt);
	walk->target.kind = TARGET_CUT_PATH;
	bpf_loop(MOST_PATH_STEPS, climb, &walk, 0);
}

/* Only the server's end has a name, as a rule. */
static __always_inline void find_unix_name(struct unix_sock *socket, struct io_target *target)
{
	struct unix_sock *peer = (void *)BPF_CORE_READ(socket, peer);
	struct unix_address *address = BPF_CORE_READ(peer, addr) ?: BPF_CORE_READ(socket, addr);
	/* A struct sockaddr_un follows, which begins with a family of two bytes. */
	__u64 size = excess(BPF_CORE_READ(address, len), 2) % COMPONENT_BYTES;

	if (bpf_probe_read_kernel(target->text, size,
	                          (void *)address + bpf_core_type_size(struct unix_address) + 2) ==
	    0)
		target->size = size;
}

static __always_inline void find_peer(struct file *file, struct io_target *target)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sock = BPF_CORE_READ(socket, sk);
	struct sock_common *common = (void *)sock;

	target->kind = TARGET_SOCKET;
	target->family = BPF_CORE_READ(common, skc_family);
	target->protocol = BPF_CORE_READ(sock, sk_protocol);
	if (target->family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock))
		find_unix_name((void *)sock, target);
	if (target->family == FAMILY_INET) {
		bpf_core_read(target->local.host, 4, &common->skc_rcv_saddr);
		bpf_core_read(target->peer.host, 4, &common->skc_daddr);
	} else if (target->family == FAMILY_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(target->local.host, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(target->peer.host, 16, &common->skc_v6_daddr);
	} else {
		return;
	}
	target->local.port = BPF_CORE_READ(common, skc_num);
	target->peer.port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
}

static __always_inline void find_target(struct task_struct *task, __u32 descriptor,
                                        struct path_walk *walk)
{
	struct file *file = open_file(task, descriptor);

	walk->target.size = 0;
	walk->target.mode = BPF_CORE_READ(file, f_inode, i_mode);
	if (!file)
		walk->target.kind = TARGET_CLOSED;
	else if ((walk->target.mode & FILE_TYPE_MASK) == FILE_TYPE_SOCKET)
		find_peer(file, &walk->target);
	else
		find_path(task, file, walk);
}
