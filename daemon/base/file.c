#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "base/memory.h"

#define MAX_TEXT_FILE (16 * MIB)

char *read_text_file(struct buffer *text, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	text->size = 0;
	return fd < 0 || buffer_read(text, fd, MAX_TEXT_FILE) < 0 ? NULL : buffer_text(text);
}

int locate_beneath(int root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int fd = syscall(SYS_openat2, root, path, &how, sizeof(how));

	return fd < 0 ? -errno : fd;
}

/* AT_STATX_DONT_SYNC uses cached attributes, so a stalled file system cannot block this. */
static uint64_t find_mount(int folder, const char *path, int flags)
{
	struct statx status;

	return statx(folder, path, flags | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) == 0
	               ? status.stx_mnt_id
	               : 0;
}

uint64_t mount_of(int fd)
{
	return fd < 0 ? 0 : find_mount(fd, "", AT_EMPTY_PATH);
}

uint64_t mount_at(const char *path)
{
	return find_mount(AT_FDCWD, path, 0);
}

int reopen_regular(int located, struct stat *ret)
{
	char link[40];

	if (fstat(located, ret) < 0)
		return -errno;
	if (!S_ISREG(ret->st_mode))
		return -EINVAL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", located);
	int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

int open_regular_file(int root, const char *path)
{
	AUTO_CLOSE int located =
		root < 0 ? open(path, O_PATH | O_CLOEXEC) : locate_beneath(root, path);
	struct stat status;

	return located < 0 ? -ENOENT : reopen_regular(located, &status);
}

DIR *open_folder_beneath(int root, const char *path)
{
	AUTO_CLOSE int located = locate_beneath(root, path);
	int fd = located < 0 ? -1 : openat(located, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}
