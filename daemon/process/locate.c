#include "process/locate.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "process/vdso.h"

static bool copy_vdso(struct cursor image, struct located *ret)
{
	ssize_t size = image.left;

	if (size == 0)
		return false;
	AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);
	if (write(fd, image.at, size) != size || futimens(fd, (struct timespec[2]){0}) < 0 ||
	    fstat(fd, &ret->source.status) < 0)
		return false;
	ret->fd = take_fd(&fd);
	return true;
}

static long filesystem_of(int fd)
{
	struct statfs filesystem;

	return fstatfs(fd, &filesystem) < 0 ? 0 : filesystem.f_type;
}

/* Uses cached attributes only: this may be another file, on a file system that has stalled. */
static bool has_identity(int located, const struct file_identity *identity)
{
	struct statx status;

	/* Compare 32 bits only: overlayfs may put a layer's number in the inode's high bits. */
	if (statx(located, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status) < 0 ||
	    (uint32_t)status.stx_ino != (uint32_t)identity->inode)
		return false;
	if (makedev(status.stx_dev_major, status.stx_dev_minor) == identity->device)
		return true;
	/* overlayfs and btrfs show one device to stat and another in a mapping. */
	long filesystem = filesystem_of(located);
	return filesystem == OVERLAYFS_SUPER_MAGIC || filesystem == BTRFS_SUPER_MAGIC;
}

static bool accept(int located, struct located *ret)
{
	ret->fd = reopen_regular(located, &ret->source.status);
	ret->source.mount = mount_of(ret->fd);
	return ret->fd >= 0;
}

/* Checks the file's identity, since the process may have mapped another file there by now. */
static bool try_link(int folder, const char *name, const struct mapped_file *file,
                     struct located *ret)
{
	AUTO_CLOSE int located = openat(folder, name, O_PATH | O_CLOEXEC);
	char target[PATH_MAX] = "";

	if (located < 0)
		return false;
	if (has_identity(located, &file->identity))
		return accept(located, ret);
	/* A file that overlayfs copied up still shows its old inode number, so compare the path. */
	return readlinkat(folder, name, target, sizeof(target) - 1) > 0 &&
	       text_ends_with(target, file->path) &&
	       filesystem_of(located) == OVERLAYFS_SUPER_MAGIC && accept(located, ret);
}

static bool try_exact_mapping(uint32_t id, const struct mapping *mapping, struct located *ret)
{
	char path[80];

	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, id,
	         mapping->start.v, mapping->end.v);
	if (try_link(AT_FDCWD, path, mapping->file, ret))
		return true;
	snprintf(path, sizeof(path), "/proc/%u/exe", id);
	return try_link(AT_FDCWD, path, mapping->file, ret);
}

/* For a file with no path left, whose mapping the kernel has since split or merged. */
static bool try_overlapping_mappings(uint32_t id, const struct mapping *mapping,
                                     struct located *ret)
{
	AUTO_FREE char *path = format_text("/proc/%u/map_files", id);
	AUTO(closedir) DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		char *dash;
		uint64_t start = strtoull(entry->d_name, &dash, 16);
		if (*dash == '-' && start < mapping->end.v &&
		    strtoull(dash + 1, NULL, 16) > mapping->start.v &&
		    try_link(dirfd(folder), entry->d_name, mapping->file, ret))
			return true;
	}
	return false;
}

/* A new file at the same path often reuses the inode number, so its birth time is checked too. */
static bool is_newer_than(int located, int64_t mapped_at)
{
	struct statx status;

	if (statx(located, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 ||
	    !(status.stx_mask & STATX_BTIME))
		return false;
	int64_t age = wall_now() - (status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec);
	return age >= 0 && monotonic_now() - age > mapped_at;
}

static bool try_path(struct roots *roots, uint64_t key, const struct mapping *mapping,
                     struct located *ret)
{
	AUTO_CLOSE int root = roots_open(roots, key);
	AUTO_CLOSE int located = root < 0 ? -1 : locate_beneath(root, mapping->file->path);

	if (located < 0 || !has_identity(located, &mapping->file->identity) ||
	    is_newer_than(located, mapping->born) || !accept(located, ret))
		return false;
	ret->source.root = key;
	return true;
}

bool locate_mapped_file(struct roots *roots, const struct lineage *lineage,
                        const struct mapping *mapping, bool avoids_paths, struct located *ret)
{
	struct root_user held[MAX_ROOTS];

	*ret = (struct located){.fd = -1};
	if (mapping->file->path[0] != '/')
		return text_equal(mapping->file->path, "[vdso]") &&
		       copy_vdso(vdso_image(lineage, mapping), ret);
	for (size_t i = 0; i < lineage->count; i++) {
		uint32_t id = lineage->ids[i];
		ret->source.root = roots_hold(roots, id);
		if (ret->source.root &&
		    (try_exact_mapping(id, mapping, ret) ||
		     (!avoids_paths && try_path(roots, ret->source.root, mapping, ret)) ||
		     (i < lineage->own && try_overlapping_mappings(id, mapping, ret))))
			return true;
	}
	if (avoids_paths)
		return false;
	if (try_path(roots, roots_hold(roots, getpid()), mapping, ret))
		return true;
	for (size_t i = roots_list(roots, held); i-- > 0;)
		if (try_path(roots, held[i].key, mapping, ret))
			return true;
	return false;
}
