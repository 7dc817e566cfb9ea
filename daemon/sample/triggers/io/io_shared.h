/* Definitions that the io BPF program and the collector share. */
#pragma once

#include "sample/triggers/syscall/call_list.h"

#define PATH_BYTES 512
#define COMPONENT_BYTES 256

/* Which argument of a system call is the file, and how its size is found. */
enum io_shape {
	IO_NONE,
	IO_FIRST, /* The first argument is the file. It returns bytes, or 0 for a sync. */
	IO_THIRD, /* The third argument is the file. */
	IO_MESSAGES, /* It returns a count of messages, which the second argument lists. */
	IO_NO_FILE,
};

struct io_settings {
	__u32 type; /* enum profile_type */
	__u8 shapes[CALL_SLOTS]; /* enum io_shape */
};

/* A sample's `detail`. */
enum {
	IO_CALL,
	IO_SIZE, /* Bytes or nanoseconds. */
	IO_MILLIONTHS, /* How many calls like it the sample stands for, in millionths. */
};

enum io_target_kind {
	TARGET_NONE,
	TARGET_CLOSED,
	TARGET_PATH,
	TARGET_CUT_PATH,
	TARGET_PATHLESS, /* A pipe, an eventfd, a memfd and the like. */
	TARGET_SOCKET,
};

struct io_address {
	__u8 host[16];
	__u16 port; /* In the host's byte order. */
};

/* The file or the peer. It is sent in place of the sample's kernel stack. */
struct io_target {
	__u16 kind; /* enum io_target_kind */
	__u16 mode;
	__u16 family, protocol;
	struct io_address local, peer;
	__u32 size; /* Of `text`. */
	/* A path's components, last first and each ended by NUL; or a Unix socket's name. */
	char text[PATH_BYTES + COMPONENT_BYTES];
};
