#include "process/roots.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/memory.h"

#define ROOT_LIFETIME (8 * SECOND)

struct root {
	uint64_t key; /* 0 in a free slot */
	int folder;
	int namespace; /* Without it, the mounts beneath the folder vanish with the last process. */
	int64_t held_at;
	uint64_t mount;
	uint32_t pid;
};

struct roots {
	pthread_mutex_t lock;
	struct root slots[MAX_ROOTS];
};

struct roots *roots_create(void)
{
	struct roots *roots = NEW(struct roots);

	pthread_mutex_init(&roots->lock, NULL);
	return roots;
}

/* Closing may take a namespace's mounts down, so it happens outside the lock. */
static void close_root(const struct root *root)
{
	if (!root->key)
		return;
	close(root->folder);
	close(root->namespace);
}

static int open_in_proc(uint32_t pid, const char *name, int flags)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	return open(path, flags | O_CLOEXEC);
}

uint64_t roots_hold(struct roots *roots, uint32_t pid)
{
	AUTO_CLOSE int folder = open_in_proc(pid, "root", O_PATH | O_DIRECTORY);
	AUTO_CLOSE int namespace = folder < 0 ? -1 : open_in_proc(pid, "ns/mnt", O_RDONLY);
	struct statx of_folder;
	struct stat of_namespace;

	/* Cached attributes only, since the root may be on a file system that has stalled. */
	if (namespace < 0 ||
	    statx(folder, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
	          &of_folder) < 0 ||
	    fstat(namespace, &of_namespace) < 0)
		return 0;
	const uint64_t identity[] = {of_namespace.st_ino, of_folder.stx_mnt_id, of_folder.stx_ino};
	uint64_t key = XXH3_64bits(identity, sizeof(identity)) | 1;

	pthread_mutex_lock(&roots->lock);
	struct root *slot = roots->slots;
	for (struct root *root = slot; root < roots->slots + MAX_ROOTS && slot->key != key; root++)
		if (root->key == key || root->held_at < slot->held_at)
			slot = root;
	struct root replaced = *slot;
	*slot = (struct root){
		key, take_fd(&folder), take_fd(&namespace), monotonic_now(), of_folder.stx_mnt_id,
		pid};
	pthread_mutex_unlock(&roots->lock);
	close_root(&replaced);
	return key;
}

size_t roots_list(struct roots *roots, struct root_user users[MAX_ROOTS])
{
	size_t count = 0;

	pthread_mutex_lock(&roots->lock);
	for (const struct root *root = roots->slots; root < roots->slots + MAX_ROOTS; root++)
		if (root->key)
			users[count++] = (struct root_user){root->key, root->mount, root->pid};
	pthread_mutex_unlock(&roots->lock);
	return count;
}

int roots_open(struct roots *roots, uint64_t key)
{
	int fd = -1;

	pthread_mutex_lock(&roots->lock);
	for (size_t i = 0; key && i < MAX_ROOTS; i++)
		if (roots->slots[i].key == key)
			fd = fcntl(roots->slots[i].folder, F_DUPFD_CLOEXEC, 0);
	pthread_mutex_unlock(&roots->lock);
	return fd;
}

static void let_go(struct roots *roots, int64_t held_before, uint64_t mount)
{
	struct root expired[MAX_ROOTS] = {0};

	pthread_mutex_lock(&roots->lock);
	for (size_t i = 0; i < MAX_ROOTS; i++) {
		if (roots->slots[i].held_at < held_before || roots->slots[i].mount == mount) {
			expired[i] = roots->slots[i];
			roots->slots[i] = (struct root){0};
		}
	}
	pthread_mutex_unlock(&roots->lock);
	for (size_t i = 0; i < MAX_ROOTS; i++)
		close_root(&expired[i]);
}

void roots_sweep(struct roots *roots, int64_t now)
{
	let_go(roots, now - ROOT_LIFETIME, 0);
}

void roots_let_go_of_mount(struct roots *roots, uint64_t mount)
{
	let_go(roots, 0, mount);
}
