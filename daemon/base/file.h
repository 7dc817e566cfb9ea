/* Small helpers for /proc, /sys and files that others control. */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "base/buffer.h"

/* Replaces the contents of `text` with the file, as a C string. NULL if it cannot be read. */
char *read_text_file(struct buffer *text, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* An O_PATH descriptor for `path` as a process with this root sees it, or -errno. */
int locate_beneath(int root, const char *path);

/*
 * Reopens an O_PATH descriptor for reading, or gives -errno. Only a regular file is accepted,
 * because merely opening a FIFO or a device can block or have side effects.
 */
int reopen_regular(int located, struct stat *ret);

/*
 * Opens a regular file for reading, and nothing else: a FIFO or a device is not even opened. No
 * link leads out of `root`, which may be -1 for our own. Returns the descriptor or -errno.
 */
int open_regular_file(int root, const char *path);
/* NULL if it cannot be opened. */
DIR *open_folder_beneath(int root, const char *path);

/* The id of the mount that a file is on; 0 if there is no such file. */
uint64_t mount_of(int fd);
uint64_t mount_at(const char *path);
